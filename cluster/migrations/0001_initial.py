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
    ]
