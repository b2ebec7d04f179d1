from shoal.runtime.bad_records import sift
from shoal.runtime.batches import rows as rows_of


def read(reader, pieces):
    batches = (batch for piece in reader.regroup(pieces) for batch in reader.read(piece))
    return [record for batch in sift(batches, 0, None, []) for record in rows_of(batch)]
