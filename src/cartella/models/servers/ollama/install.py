"""Find the Ollama program, or install it when the user asks."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import platformdirs
from rich.console import Console

from cartella.errors import NO_INTERNET, UserError

# The CPU build is 15 MB; left to choose, the solver may take gigabytes of CUDA.
OLLAMA_PACKAGE = "ollama 0.24.* cpu*"
# Where conda puts programs and their DLLs on Windows, in the order of its own activation.
WINDOWS_FOLDERS = ("", "Library/ucrt64/bin", "Library/mingw-w64/bin", "Library/bin", "bin")
MAC_APP = "Applications/Ollama.app/Contents/Resources"
# Behind a firewall that drops packets, the solver would wait without end.
SOLVE_SECONDS = 90


def install_folder() -> Path:
    return platformdirs.user_data_path("cartella") / "ollama"


def program_folders(prefix: Path) -> list[Path]:
    """Where the programs of a conda package are, once it is installed into `prefix`."""
    return [prefix / name for name in (WINDOWS_FOLDERS if sys.platform == "win32" else ["bin"])]


def _installers_folders() -> list[Path]:
    """Where Ollama's own installers put it. A terminal that was open then has the old PATH."""
    if sys.platform == "win32":
        return [platformdirs.user_data_path() / "Programs" / "Ollama"]
    if sys.platform == "darwin":
        return [Path("/", MAC_APP), Path.home() / MAC_APP, Path("/opt/homebrew/bin")]
    return []


def find_ollama() -> Path | None:
    """The user's own comes before ours, since it may use a GPU."""
    for folder in (None, *_installers_folders(), *program_folders(install_folder())):
        if found := shutil.which("ollama", path=folder):
            return Path(found)
    return None


def search_path(program: Path) -> str:
    """The PATH to run it with. Windows looks there for the DLLs of a conda package."""
    usual = os.environ.get("PATH", os.defpath)
    if sys.platform == "win32" and program.is_relative_to(install_folder()):
        return os.pathsep.join([*map(str, program_folders(install_folder())), usual])
    return usual


def install_package(package: str, prefix: Path) -> None:
    """Install a package of conda-forge, and what it needs, into a folder."""
    import rattler

    async def install() -> None:
        system = rattler.VirtualPackage.detect()
        solving = rattler.solve(["conda-forge"], [package], virtual_packages=system)
        records = await asyncio.wait_for(solving, SOLVE_SECONDS)
        await rattler.install(records, prefix, show_progress=False)

    asyncio.run(install())


def install_ollama() -> Path:
    """Install conda-forge's CPU build into the user's data folder."""
    notice = f"Installing Ollama (CPU build) from conda-forge into {install_folder()}"
    Console().print(notice, markup=False)
    try:
        install_package(OLLAMA_PACKAGE, install_folder())
    except Exception as error:  # rattler's errors share no base class
        reason = str(error).strip().partition("\n")[0] or "no answer"
    else:
        if program := find_ollama():
            return program
        reason = f"{install_folder()} has no ollama program afterwards"
    raise UserError(
        f"Ollama could not be installed from conda-forge ({reason}). "
        f"Install it from https://ollama.com/download. {NO_INTERNET}"
    )
