"""How the rules' speed on long anamneses grows with the cores, in `apply` and from Python."""

import sys
from pathlib import Path
from tempfile import mkdtemp

import joblib
from numpy.random import Generator

from cartella.files.outputs import file_hash
from speed.anamneses import ANAMNESES, DOMAIN, write_anamneses
from speed.timing import CARTELLA, seconds

# It has no guard for `__main__`, as a user's script has none.
SCRIPT = f"""
import sys, pandas, cartella
notes = pandas.read_csv(sys.argv[1], dtype=str)
values = cartella.extract(notes, domain="{DOMAIN}", model="rules", jobs=int(sys.argv[2]))
values.to_csv("out.csv")
"""


def cores(folder: Path, random: Generator) -> None:
    write_anamneses(notes := folder / "anamneses.csv", random)
    (script := folder / "script.py").write_text(SCRIPT, encoding="utf-8")
    apply = [*CARTELLA, "apply", "extraction", notes, "-o", "out.csv", f"--domain={DOMAIN}"]
    calls = {
        "apply": [*apply, "--model=rules", "--jobs"],
        "cartella.extract": [sys.executable, script, notes],
    }
    most, physical = joblib.cpu_count(), joblib.cpu_count(only_physical_cores=True)
    counts = sorted({most, *(2**power for power in range(most.bit_length()))})
    print(f"{ANAMNESES:,} anamneses, whole processes; {most} cores, {physical} of them physical")
    for name, call in calls.items():
        times, outputs = [], set()
        for jobs in counts:
            # In a new folder, since a run is compared with an earlier one that it finds.
            times.append(seconds([*call, str(jobs)], place := Path(mkdtemp(dir=folder))))
            outputs.add(file_hash(place / "out.csv"))
            gain = times[0] / times[-1]
            print(f"{name} on {jobs}: {times[-1]:.1f} s, {gain:.2f}x, {gain / jobs:.0%} of linear")
        if len(outputs) > 1:
            sys.exit(f"{name} gave other answers on more cores.")
