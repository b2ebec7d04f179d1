"""Dataset methods that write files."""

from shoal.dataset.base import Base, T_co
from shoal.formats.files import FileSink, Writer
from shoal.formats.text import TextWriter
from shoal.runtime.endings import Writing
from shoal.storage.outputs import output_folder
from shoal.storage.paths import PathLike


class Writers(Base[T_co]):
    def _write_files(self, label: str, writer: Writer, path: PathLike, overwrite: bool) -> None:
        session = self._session
        folder = output_folder(path, session.cwd(), session.client, overwrite=overwrite)
        # Planning may run tasks, such as a sort's sampling, so a taken path is refused before it.
        if not session.replaying:
            folder.check()
        session.write(self._plan(), Writing(FileSink(folder, writer)), label)

    def write_text(self, path: PathLike, overwrite: bool = False) -> None:
        """Write `str(record)` as lines, in a folder of parts that appears whole or not at all."""
        self._write_files("write_text", TextWriter(), path, overwrite)
