import cluster.models
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Lease',
            fields=[
                ('name', models.CharField(max_length=200, primary_key=True, serialize=False)),
                ('holder', models.CharField(max_length=200)),
                ('token', models.BigIntegerField(default=0)),
                ('expires_at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Node',
            fields=[
                ('name', models.CharField(max_length=100, primary_key=True, serialize=False)),
                ('joins', models.IntegerField(default=0)),
                ('incarnation', models.IntegerField(default=0)),
                ('rack', models.CharField(max_length=100)),
                ('slots', models.IntegerField(default=0)),
                ('memory', models.BigIntegerField(default=0)),
                ('address', models.CharField(max_length=300)),
                ('mode', models.CharField(default='up', max_length=16)),
                ('state', models.CharField(default='lost', max_length=16)),
                ('reason', models.TextField(blank=True)),
                ('disk_used', models.BigIntegerField(default=0)),
                ('disk_free', models.BigIntegerField(default=0)),
                ('unknown_blocks', models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Pool',
            fields=[
                ('name', models.CharField(max_length=100, primary_key=True, serialize=False)),
                ('weight', models.FloatField(default=1.0)),
                ('limit', models.IntegerField(blank=True, help_text='The most slots that it may use.', null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Request',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('body', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='Store',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('identity', models.CharField(default=cluster.models.new_identity, max_length=32)),
                ('turn', models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='File',
            fields=[
                ('id', models.CharField(max_length=32, primary_key=True, serialize=False)),
                ('key', models.BinaryField(null=True, unique=True)),
                ('size', models.BigIntegerField(default=0)),
                ('block_size', models.BigIntegerField(default=0)),
                ('replicas', models.IntegerField(default=0)),
                ('turn', models.BigIntegerField(default=0)),
                ('whole', models.BooleanField(default=False)),
                ('named', models.BooleanField(default=False)),
                ('modified', models.FloatField(default=0)),
                ('removed_at', models.FloatField(null=True)),
            ],
            options={
                'indexes': [models.Index(fields=['removed_at', 'key'], name='files_by_removal')],
            },
        ),
        migrations.CreateModel(
            name='Block',
            fields=[
                ('id', models.CharField(max_length=48, primary_key=True, serialize=False)),
                ('index', models.IntegerField()),
                ('size', models.BigIntegerField()),
                ('nodes', models.JSONField()),
                ('file', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='blocks', to='cluster.file')),
            ],
        ),
        migrations.CreateModel(
            name='Waiter',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('lease', models.CharField(max_length=200)),
                ('ticket', models.CharField(max_length=64)),
                ('holder', models.CharField(max_length=200)),
                ('expires_at', models.DateTimeField()),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('lease', 'ticket'), name='one_place')],
            },
        ),
        migrations.CreateModel(
            name='Hold',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('job', models.CharField(blank=True, max_length=16)),
                ('holder', models.CharField(max_length=100)),
                ('label', models.CharField(blank=True, db_index=True, max_length=1000)),
                ('until', models.FloatField(db_index=True, null=True)),
                ('file', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='holds', to='cluster.file')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('job', 'holder', 'file'), name='one_hold')],
            },
        ),
    ]
