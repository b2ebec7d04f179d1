import django.core.validators
import django.db.models.deletion
import django.db.models.expressions
import django.db.models.lookups
import jobs.models.webhooks
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Queue',
            fields=[
                ('name', models.CharField(max_length=100, primary_key=True, serialize=False)),
                ('max_attempts', models.IntegerField(default=5)),
            ],
        ),
        migrations.CreateModel(
            name='Stream',
            fields=[
                ('name', models.CharField(max_length=1000, primary_key=True, serialize=False)),
                ('job', models.CharField(max_length=16)),
                ('point', models.BinaryField()),
                ('progress', models.JSONField(default=dict)),
                ('stop', models.BooleanField(default=False)),
                ('refreshes', models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Table',
            fields=[
                ('name', models.CharField(max_length=100, primary_key=True, serialize=False)),
                ('path', models.TextField()),
                ('format', models.CharField(blank=True, max_length=16)),
                ('options', models.JSONField(default=dict)),
                ('columns', models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name='Totals',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('until', models.FloatField(default=0)),
                ('sums', models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name='Webhook',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.SlugField(help_text='Jobs give this as their option `webhook`.', unique=True)),
                ('url', models.CharField(max_length=500, validators=[django.core.validators.URLValidator(['http', 'https'])])),
                ('every_job', models.BooleanField(default=False, help_text='Also for jobs that do not name it.')),
                ('salt', models.CharField(default=jobs.models.webhooks._salt, editable=False, max_length=32)),
            ],
        ),
        migrations.CreateModel(
            name='Definition',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('filename', models.CharField(blank=True, max_length=255)),
                ('source', models.TextField(blank=True)),
                ('modules', models.JSONField(blank=True, default=dict)),
                ('name', models.CharField(max_length=100)),
                ('version', models.IntegerField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('author', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Job',
            fields=[
                ('filename', models.CharField(blank=True, max_length=255)),
                ('source', models.TextField(blank=True)),
                ('modules', models.JSONField(blank=True, default=dict)),
                ('id', models.CharField(max_length=16, primary_key=True, serialize=False)),
                ('name', models.CharField(max_length=200)),
                ('idempotency_key', models.CharField(max_length=200, null=True)),
                ('path', models.TextField(blank=True)),
                ('cwd', models.TextField(blank=True)),
                ('params', models.JSONField(default=dict)),
                ('options', models.JSONField(default=dict)),
                ('pool', models.CharField(default='default', max_length=100)),
                ('seed', models.BigIntegerField()),
                ('payload_format', models.IntegerField(default=1)),
                ('parallelism', models.IntegerField(null=True)),
                ('slot_memory', models.BigIntegerField(default=0)),
                ('created_at', models.DateTimeField(unique=True)),
                ('began_at', models.DateTimeField()),
                ('result', models.TextField(default='null')),
                ('counters', models.TextField(blank=True)),
                ('has_scratch', models.BooleanField(default=True)),
                ('has_logs', models.BooleanField(default=True)),
                ('admitted', models.BooleanField(default=False)),
                ('state', models.CharField(default='queued', max_length=16)),
                ('ending', models.CharField(max_length=16, null=True)),
                ('error', models.TextField(blank=True)),
                ('waiting', models.TextField(blank=True)),
                ('client_patience', models.FloatField(null=True)),
                ('driver_node', models.CharField(blank=True, max_length=100)),
                ('driver_incarnation', models.IntegerField(default=0)),
                ('starts_forgiven', models.IntegerField(default=0)),
                ('last_action', models.IntegerField(default=0)),
                ('last_stage', models.IntegerField(default=0)),
                ('started_at', models.FloatField(null=True)),
                ('ended_at', models.FloatField(db_index=True, null=True)),
                ('definition', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, to='jobs.definition')),
                ('owner', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL)),
                ('resumes', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='Event',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.FloatField()),
                ('kind', models.CharField(max_length=32)),
                ('node', models.CharField(blank=True, max_length=100)),
                ('text', models.TextField()),
                ('job', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='events', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='CodeFile',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=255)),
                ('digest', models.CharField(db_index=True, max_length=32)),
                ('data', models.BinaryField()),
                ('definition', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='jobs.definition')),
                ('job', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='Attempt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('records_in', models.BigIntegerField(default=0)),
                ('records_out', models.BigIntegerField(default=0)),
                ('bytes_local', models.BigIntegerField(default=0)),
                ('bytes_remote', models.BigIntegerField(default=0)),
                ('bytes_out', models.BigIntegerField(default=0)),
                ('bytes_spilled', models.BigIntegerField(default=0)),
                ('stage', models.IntegerField()),
                ('partition', models.IntegerField()),
                ('number', models.IntegerField()),
                ('node', models.CharField(max_length=100)),
                ('incarnation', models.IntegerField()),
                ('inputs', models.JSONField()),
                ('slots', models.IntegerField()),
                ('weight', models.IntegerField()),
                ('slot', models.IntegerField(null=True)),
                ('cause', models.CharField(max_length=16)),
                ('locality', models.CharField(max_length=8, null=True)),
                ('state', models.CharField(max_length=16)),
                ('accepted', models.BooleanField()),
                ('counted', models.BooleanField()),
                ('checksum', models.TextField(blank=True)),
                ('value', models.BinaryField(null=True)),
                ('hot_key', models.JSONField(null=True)),
                ('failure', models.JSONField(null=True)),
                ('started_at', models.FloatField()),
                ('ended_at', models.FloatField(null=True)),
                ('job', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='attempts', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='Action',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.IntegerField()),
                ('position', models.IntegerField()),
                ('afresh', models.BooleanField(default=False)),
                ('label', models.TextField()),
                ('round', models.IntegerField(null=True)),
                ('fingerprint', models.TextField(blank=True)),
                ('target', models.IntegerField()),
                ('partitions', models.JSONField(null=True)),
                ('stages', models.JSONField()),
                ('commit', models.JSONField(null=True)),
                ('advisory', models.BooleanField()),
                ('state', models.CharField(max_length=16)),
                ('failure', models.JSONField(null=True)),
                ('started_at', models.FloatField()),
                ('ended_at', models.FloatField(null=True)),
                ('job', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='actions', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='LogChunk',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('source', models.CharField(max_length=64)),
                ('offset', models.BigIntegerField()),
                ('text', models.TextField()),
                ('job', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='log_chunks', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='Memo',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=64)),
                ('value', models.BinaryField()),
                ('job', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='memos', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='Payload',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64)),
                ('data', models.BinaryField()),
                ('job', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='payloads', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='Point',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('round', models.IntegerField()),
                ('values', models.JSONField(default=dict)),
                ('job', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='points', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='Item',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=500, null=True)),
                ('origin', models.CharField(max_length=32)),
                ('place', models.IntegerField()),
                ('state', models.CharField(default='pending', max_length=16)),
                ('attempts', models.IntegerField(default=0)),
                ('lapsed', models.BooleanField(default=False)),
                ('claim', models.CharField(db_index=True, max_length=32)),
                ('worker', models.CharField(blank=True, max_length=200)),
                ('claimed_at', models.DateTimeField(null=True)),
                ('due_at', models.DateTimeField(null=True)),
                ('error', models.TextField(blank=True)),
                ('size', models.IntegerField()),
                ('value', models.TextField()),
                ('result', models.TextField(null=True)),
                ('queue', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='items', to='jobs.queue')),
            ],
        ),
        migrations.CreateModel(
            name='Schedule',
            fields=[
                ('name', models.CharField(max_length=100, primary_key=True, serialize=False)),
                ('definition', models.CharField(max_length=100)),
                ('cron', models.CharField(max_length=200)),
                ('timezone', models.CharField(max_length=100)),
                ('params', models.JSONField(default=dict)),
                ('options', models.JSONField(default=dict)),
                ('cwd', models.TextField(blank=True)),
                ('paused', models.BooleanField(default=False)),
                ('next_due', models.DateTimeField(db_index=True, null=True)),
                ('owner', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Firing',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('due', models.DateTimeField()),
                ('waiting', models.BooleanField(default=True)),
                ('error', models.TextField(blank=True)),
                ('job', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='jobs.job')),
                ('schedule', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='firings', to='jobs.schedule')),
            ],
        ),
        migrations.CreateModel(
            name='Stage',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('records_in', models.BigIntegerField(default=0)),
                ('records_out', models.BigIntegerField(default=0)),
                ('bytes_local', models.BigIntegerField(default=0)),
                ('bytes_remote', models.BigIntegerField(default=0)),
                ('bytes_out', models.BigIntegerField(default=0)),
                ('bytes_spilled', models.BigIntegerField(default=0)),
                ('number', models.IntegerField()),
                ('action', models.IntegerField()),
                ('name', models.TextField()),
                ('partitions', models.IntegerField()),
                ('parents', models.JSONField()),
                ('fingerprint', models.TextField(blank=True)),
                ('generation', models.IntegerField()),
                ('observed', models.BooleanField()),
                ('forgotten', models.BooleanField()),
                ('live', models.BooleanField()),
                ('done', models.IntegerField()),
                ('running', models.IntegerField()),
                ('failed', models.IntegerField()),
                ('reruns', models.IntegerField()),
                ('seconds', models.FloatField()),
                ('waiting', models.TextField(blank=True)),
                ('job', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='stages', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='StageSpec',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.IntegerField()),
                ('body', models.BinaryField()),
                ('job', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='specs', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='Part',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=32)),
                ('late', models.BooleanField(default=False)),
                ('data', models.BinaryField()),
                ('stream', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='parts', to='jobs.stream')),
            ],
        ),
        migrations.CreateModel(
            name='Tally',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('action', models.IntegerField()),
                ('operator', models.IntegerField()),
                ('partition', models.IntegerField()),
                ('complete', models.BooleanField()),
                ('counts', models.BinaryField()),
                ('bad', models.BinaryField(null=True)),
                ('job', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='tallies', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='Notice',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('tries', models.IntegerField(default=0)),
                ('next_try', models.DateTimeField(db_index=True, null=True)),
                ('outcome', models.TextField(blank=True)),
                ('job', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='jobs.job')),
                ('webhook', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='jobs.webhook')),
            ],
        ),
        migrations.AddConstraint(
            model_name='definition',
            constraint=models.UniqueConstraint(models.F('name'), models.F('version'), name='one_definition_version'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['state', 'created_at'], name='jobs_by_state'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['owner', 'created_at'], name='jobs_by_owner'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['definition', 'created_at'], name='jobs_by_definition'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['pool', 'created_at'], name='jobs_by_pool'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(models.F('ended_at'), condition=models.Q(('has_scratch', True)), name='jobs_with_scratch'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(models.F('ended_at'), condition=models.Q(('has_logs', True)), name='jobs_with_logs'),
        ),
        migrations.AddConstraint(
            model_name='job',
            constraint=models.UniqueConstraint(models.F('owner'), models.F('idempotency_key'), name='one_job_per_key'),
        ),
        migrations.AddIndex(
            model_name='attempt',
            index=models.Index(models.F('job'), models.F('stage'), django.db.models.expressions.CombinedExpression(models.F('ended_at'), '-', models.F('started_at')), condition=models.Q(django.db.models.lookups.GreaterThanOrEqual(django.db.models.expressions.CombinedExpression(models.F('ended_at'), '-', models.F('started_at')), 1.0)), name='long_attempts'),
        ),
        migrations.AddIndex(
            model_name='attempt',
            index=models.Index(models.F('job'), models.F('id'), condition=models.Q(('cause', 'first'), ('state', 'succeeded'), _negated=True), name='unusual_attempts'),
        ),
        migrations.AddIndex(
            model_name='attempt',
            index=models.Index(models.F('job'), models.F('counted'), condition=models.Q(('hot_key__isnull', False)), name='hot_attempts'),
        ),
        migrations.AddConstraint(
            model_name='attempt',
            constraint=models.UniqueConstraint(fields=('job', 'stage', 'partition', 'number'), name='one_attempt'),
        ),
        migrations.AddConstraint(
            model_name='attempt',
            constraint=models.UniqueConstraint(condition=models.Q(('accepted', True)), fields=('job', 'stage', 'partition'), name='one_accepted_attempt'),
        ),
        migrations.AddConstraint(
            model_name='action',
            constraint=models.UniqueConstraint(fields=('job', 'number'), name='one_action'),
        ),
        migrations.AddConstraint(
            model_name='logchunk',
            constraint=models.UniqueConstraint(fields=('job', 'source', 'offset'), name='one_log_chunk'),
        ),
        migrations.AddConstraint(
            model_name='memo',
            constraint=models.UniqueConstraint(fields=('job', 'key'), name='one_memo'),
        ),
        migrations.AddConstraint(
            model_name='payload',
            constraint=models.UniqueConstraint(fields=('digest', 'job'), name='one_payload'),
        ),
        migrations.AddConstraint(
            model_name='point',
            constraint=models.UniqueConstraint(fields=('job', 'round'), name='one_point'),
        ),
        migrations.AddIndex(
            model_name='item',
            index=models.Index(fields=['queue', 'state', 'id'], name='items_in_order'),
        ),
        migrations.AddIndex(
            model_name='item',
            index=models.Index(fields=['queue', 'id'], name='items_of_queue'),
        ),
        migrations.AddConstraint(
            model_name='item',
            constraint=models.UniqueConstraint(fields=('queue', 'key'), name='one_item_per_key'),
        ),
        migrations.AddConstraint(
            model_name='item',
            constraint=models.UniqueConstraint(fields=('origin', 'place'), name='one_item_per_put'),
        ),
        migrations.AddIndex(
            model_name='firing',
            index=models.Index(models.F('schedule'), models.F('due'), condition=models.Q(('waiting', True)), name='firings_waiting'),
        ),
        migrations.AddConstraint(
            model_name='firing',
            constraint=models.UniqueConstraint(fields=('schedule', 'due'), name='one_firing'),
        ),
        migrations.AddConstraint(
            model_name='stage',
            constraint=models.UniqueConstraint(fields=('job', 'number'), name='one_stage'),
        ),
        migrations.AddConstraint(
            model_name='stagespec',
            constraint=models.UniqueConstraint(fields=('job', 'number'), name='one_stage_spec'),
        ),
        migrations.AddIndex(
            model_name='part',
            index=models.Index(fields=['stream', 'late', 'digest'], name='parts_by_kind'),
        ),
        migrations.AddConstraint(
            model_name='part',
            constraint=models.UniqueConstraint(fields=('stream', 'digest'), name='one_part'),
        ),
        migrations.AddConstraint(
            model_name='tally',
            constraint=models.UniqueConstraint(fields=('job', 'action', 'operator', 'partition', 'complete'), name='one_tally'),
        ),
    ]
