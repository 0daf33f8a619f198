"""asv's configuration, repository and environments. Run as a module, it installs one commit in one environment."""

import contextlib
import fcntl
import json
import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from asv import config, environment, plugin_manager, repo, util
from asv.console import log

from tokwatch.errors import TokwatchError

CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")
RUNNER = "pip+asv_runner"


def read_config(path: Path) -> dict[str, Any]:
    """Return the configuration with asv's defaults filled in."""
    try:
        return dict(vars(config.Config.load(str(path))))
    except UnicodeDecodeError as error:
        raise TokwatchError(f"{path} is not UTF-8 text ({error.reason} at byte {error.start}).") from error
    except (util.UserError, ValueError, TypeError) as error:
        raise TokwatchError(f"{path} is not a valid asv configuration: {error}") from error


def repository(path: Path) -> Path:
    """Return the project's git repository. One that is given by a URL is mirrored and fetched, as asv does."""
    with contextlib.chdir(path.parent):
        try:
            found = repo.get_repo(config.Config.load(str(path)))
            found.pull()
        except (util.UserError, util.ProcessError) as error:
            raise TokwatchError(f'Could not open the "repo" of {path}: {error}') from error
    if found.dvcs != "git":
        raise TokwatchError(f'The "repo" of {path} is not a git repository, and tokwatch knows no other kind.')
    return Path(found._path)


class WheelCache:
    """Stands in for asv's build cache, which is private to one environment and keyed by commit."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.complete = folder.with_suffix(".complete")

    def is_filled(self) -> bool:
        return self.complete.exists() and self.folder.is_dir()

    def get_cache_dir(self, _commit: str) -> None:
        """Report a miss, so that asv goes on to the build commands. `install` has left only those still needed."""

    def create_cache_dir(self, _commit: str) -> str:
        if not self.is_filled():
            self.complete.unlink(missing_ok=True)
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir()
        return str(self.folder)

    def finalize_cache_dir(self, _commit: str) -> None:
        if any(self.folder.iterdir()):
            self.complete.touch()


def _choose_environment(conf: Any, name: str) -> tuple[Any, list[str]]:
    # An existing environment holds whatever is installed in it, not the commit asked for.
    if (conf.environment_type or "existing").startswith("existing"):
        conf.environment_type = "virtualenv"
    found = {env.name: env for env in environment.get_environments(conf, None)}
    if not found:
        raise util.UserError(f"asv can make no {conf.environment_type} environment for Python {conf.pythons} here")
    if name and name not in found:
        raise util.UserError(f"asv has no environment {name!r}, only: {', '.join(found)}")
    chosen = found.pop(name or next(iter(found)))
    return chosen, [] if name else list(found)


def _installers(commands: str | list[str]) -> list[str]:
    """Return the build commands that install something. A wheel that was built elsewhere does not bring that along."""
    listed = [commands] if isinstance(commands, str) else commands
    return [command for command in listed if "install" in command.split() and "{build_cache_dir}" not in command]


def install(config_path: str, repo_path: str, slot: str, name: str, commit: str, wheels: str) -> dict[str, Any]:
    """Install a commit in the environment under `slot`, and return how to run Python there."""
    conf = config.Config.load(config_path)
    conf.env_dir, conf.repo = slot, repo_path
    for plugin in conf.plugins:
        plugin_manager.plugin_manager.import_plugin(plugin)
    env, unused = _choose_environment(conf, name)
    env._base_requirements[RUNNER] = version("asv_runner")
    env._requirements.pop("asv_runner", None)
    env._cache = WheelCache(Path(wheels))
    env.create()
    env._set_installed_commit_hash(None)
    # The other side may be making the same wheel.
    with Path(wheels).with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if env._cache.is_filled():
            fcntl.flock(lock, fcntl.LOCK_UN)
            env._build_command = _installers(conf.build_command or [])
        env.install_project(conf, repo.get_repo(conf), commit)
    return {
        "name": env.name,
        "python": env.find_executable("python"),
        "variables": {**env.env_vars, **env._global_env_vars},
        "build_variables": env.build_env_vars,
        "unused": unused,
    }


def _main() -> None:
    job = json.loads(sys.stdin.readline())
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    os.environ.pop("PYTHONPATH", None)  # It found tokwatch, and must not leak into the build.
    log.enable(False)
    reply: dict[str, Any]
    try:
        reply = {"result": install(**job)}
    except util.ProcessError as error:
        output = f"{error.stdout}\n{error.stderr}"
        print(output)
        command = " ".join(Path(word).name for word in error.args)
        if error.retcode == util.TIMEOUT_RETCODE:
            reply = {"error": f"`{command}` took longer than install_timeout"}
        else:
            reply = {"error": f"`{command}` ended with status {error.retcode}"}
    except (util.UserError, OSError) as error:
        reply = {"error": str(error)}
    sys.stdout.flush()
    print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    _main()
