"""Run a folder of acceptance cases against a new service, apart from those named in skipped-cases.txt."""

import runpy
import sys
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

NEVER_SKIPPED = "posteriordb"


def main(folder):
    runner = runpy.run_path(str(folder / "run.py"))
    lines = Path(__file__).with_name("skipped-cases.txt").read_text().splitlines()
    patterns = [pattern for line in lines if (pattern := line.partition("#")[0].strip())]

    def is_skipped(name):
        return not name.startswith(f"{NEVER_SKIPPED}/") and any(fnmatchcase(name, pattern) for pattern in patterns)

    passed = failed = skipped = 0
    with runner["connect"]() as client:
        for file in sorted(folder.glob("*.toml")):
            for case in tomllib.loads(file.read_text(encoding="utf-8"))["case"]:
                name = f"{file.stem}/{case['name']}"
                if is_skipped(name):
                    skipped += 1
                    continue
                checks = case.get("check", [])
                case["check"] = [c for c in checks if not is_skipped(f"{name}/{c.get('get') or c.get('post')}")]
                skipped += len(checks) - len(case["check"])
                try:
                    faults = list(runner["case_faults"](client, case))
                except (LookupError, TypeError, ValueError, OSError) as error:
                    faults = [f"unusable answer: {error!r}"]
                print("FAIL" if faults else "ok  ", name, *(f"\n       {fault}" for fault in faults[:8]), flush=True)
                passed, failed = passed + (not faults), failed + bool(faults)
    print(f"{passed} passed, {failed} failed, {skipped} cases or checks skipped")
    return bool(failed or not passed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
