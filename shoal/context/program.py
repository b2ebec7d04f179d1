"""Run a job file's `main`, as a driver on a node does."""

import os
import random
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType

import cloudpickle
import numpy as np

from shoal.client.job import JobClient
from shoal.context.context import Context
from shoal.context.own_code import fetch_files, resolve_once
from shoal.context.results import to_json
from shoal.dataset.journal import Journal
from shoal.dataset.session import Session
from shoal.protocol.calls import End
from shoal.protocol.parameters import read_signature
from shoal.protocol.plans import Environment
from shoal.protocol.scripts import read_declared
from shoal.runtime.classes import JOB_MODULE
from shoal.runtime.failures import advice_on_importing, describe_driver_error


def run_program(client: JobClient, incarnation: int, install: Callable[[Environment], None]) -> End:
    """`install` gives this process the program's code, or replaces it with one that has it."""
    history = client.history()
    program = history.program
    names = {path.removesuffix(".py").removesuffix("/__init__") for path in program.modules}
    journal = Journal(history, {name.replace("/", ".") for name in names})
    session = Session(client, incarnation, lambda: program.cwd, lambda: environment, journal)
    try:
        declared = read_declared(program.source, program.filename)
        requirements = resolve_once(client, incarnation, history, declared)
        stored = [entry for entry in declared.tool.shoal.files if "://" in entry]
        files = program.files | fetch_files(session, stored + client.briefing.options.files)
        sources = {program.filename: program.source}
        install(environment := Environment(program.modules, sources, files, requirements))
        if program.cwd:
            with suppress(OSError):
                os.chdir(program.cwd)
        random.seed(client.briefing.seed)
        np.random.seed(random.getrandbits(32))  # noqa: NPY002
        arguments = read_signature(program.source, program.filename).bind(program.params)
        module = _load(program.source, program.filename)
        return End(
            incarnation, "succeeded", result=to_json(module.main(Context(session), **arguments))
        )
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:
            return End(incarnation, "succeeded", result="null")
        return End(incarnation, "failed", describe_driver_error(error) + advice_on_importing(error))


def _load(source: str, filename: str) -> ModuleType:
    """The file is not run as `__main__`, so a block meant for `python job.py` stays out of it."""
    module = sys.modules[JOB_MODULE] = ModuleType(JOB_MODULE)
    module.__file__ = filename
    cloudpickle.register_pickle_by_value(module)
    exec(compile(source, filename, "exec", dont_inherit=True), vars(module))
    return module
