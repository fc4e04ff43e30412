"""The `trialbook` command as the tests use it."""

import json
import subprocess
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import BytesIO, TextIOWrapper
from unittest import mock

from app.cli.main import main
from tests.support.processes import TRIALBOOK, environment


class Cli:
    """Calling it starts the real command. `within` calls it in this process, which is quicker."""

    def __init__(self, home, url=None, token=None):
        self.home = home
        self.env = environment(home, url=url, token=token) | {
            "TMPDIR": str(home),
            "GIT_CEILING_DIRECTORIES": str(home.parent),
            "CI": "",
        }

    def __call__(self, *arguments, code=0, stdin=""):
        command = [TRIALBOOK, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env, cwd=self.home, input=stdin, capture_output=True, text=True
        )
        return _checked(done, code)

    def within(self, *arguments, code=0):
        argv = ["trialbook", *map(str, arguments)]
        streams = [TextIOWrapper(BytesIO(), "utf-8", write_through=True) for _ in range(2)]
        with (
            mock.patch.dict("os.environ", self.env, clear=True),
            mock.patch("sys.argv", argv),
            chdir(self.home),
            redirect_stdout(streams[0]),
            redirect_stderr(streams[1]),
        ):
            try:
                main()
            except SystemExit as exit_:
                returned = exit_.code
        printed = (stream.buffer.getvalue().decode() for stream in streams)
        return _checked(subprocess.CompletedProcess(argv, returned, *printed), code)

    def json(self, command, *arguments, code=0):
        return json.loads(self.within(command, "--json", *arguments, code=code).stdout)

    def refused(self, *arguments):
        return self.within(*arguments, code=2).stderr

    def write(self, name, text):
        (self.home / name).write_text(text, "utf-8")
        return name


def _checked(done, code):
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done
