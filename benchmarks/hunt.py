"""The long search for wrong results, raw tracebacks and hangs among seeded declarations.

    python benchmarks/hunt.py --start 0 --count 1000 --jobs 2
    python benchmarks/hunt.py --experiments --count 300
    python benchmarks/hunt.py 17 423    # Replay these seeds, and print the Python that they run.

Each declaration runs in a fresh fork, and is measured in CPU seconds. The generator and the
properties are in tests/hunt.
"""

import argparse
import itertools
import multiprocessing
import os
import resource
import sys
import time
from collections import Counter, defaultdict
from multiprocessing.connection import wait
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from hunt.experiments import trials
from hunt.generator import declaration
from hunt.properties import FAULTS, Outcome, examine

import symfisher as sf

CALL_SECONDS = 10
# The kernel ends a fork that is stuck in compiled code, which no Python signal handler can stop.
FORK_SECONDS = 120
STATUSES = ("answered", "refused", "rightly refused", "unanswered")
NOTES = ("refusal", "no value", "unsettled", "inconclusive")


def fresh(seeds, draw):
    """The declarations of these seeds, without repeats."""
    seen = set()
    for declared in map(draw, seeds):
        if declared.model.source not in seen:
            seen.add(declared.model.source)
            yield declared


def in_fork(declared, show, pipe):
    resource.setrlimit(resource.RLIMIT_CPU, (FORK_SECONDS, FORK_SECONDS))
    test = trials.examine if isinstance(declared, trials.Experiment) else examine
    outcome = test(declared, CALL_SECONDS, show)
    outcome.counts["seconds"] = time.process_time()
    pipe.send(outcome)


def outcomes(declarations, jobs, show):
    """Each declaration with its outcome, as they finish."""
    context, running = multiprocessing.get_context("fork"), {}
    while True:
        for declared in itertools.islice(declarations, jobs - len(running)):
            receiver, sender = context.Pipe(duplex=False)
            fork = context.Process(target=in_fork, args=(declared, show, sender))
            fork.start()
            sender.close()
            running[receiver] = declared, fork
        if not running:
            return
        for receiver in wait(list(running)):
            declared, fork = running.pop(receiver)
            try:
                outcome = receiver.recv()
            except EOFError:
                fork.join()
                kind = "slow" if fork.exitcode == -9 else "traceback"
                outcome = Outcome(findings=[(kind, f"the fork ended with code {fork.exitcode}")])
            fork.join()
            yield declared, outcome


def summarise(finished):
    """Print the counts by kind of declaration, and return whether the run was clean."""
    table = defaultdict(Counter)
    for declared, outcome in finished:
        for row in (declared.kind, "all"):
            table[row].update(["declarations", outcome.status])
            table[row].update({kind for kind, _ in outcome.faults})
            table[row].update(kind for kind, _ in outcome.findings if kind in NOTES)
            table[row].update(outcome.counts)
    columns = ("declarations", *STATUSES, *FAULTS, *NOTES, "seconds")
    print(f"\n{'':18}", *columns, sep="  ")
    for row in sorted(table, key=lambda row: (row == "all", row)):
        print(f"{row:18}", *(f"{table[row][c]:{len(c)}.0f}" for c in columns), sep="  ")
    total = table["all"]
    valid = [o.status for d, o in finished if d.oracle and o.status != "rightly refused"]
    backwards = sorted(finished, key=lambda pair: -pair[0].seed)
    streak = len(list(itertools.takewhile(lambda pair: not pair[1].faults, backwards)))
    print(f"\nAnswered: {valid.count('answered')} of {len(valid)} valid declarations", end=" ")
    print(f"({valid.count('answered') / max(len(valid), 1):.1%}).")
    print(f"Unsettled: {total['unsettled']} of {total['comparisons']} comparisons.")
    print(f"Inconclusive: {total['inconclusive']} of {total['results']} results.")
    print(f"Mean CPU: {total['seconds'] / len(finished):.2f} s for a declaration.")
    print(f"Final clean streak: {streak}. Resume with --start {backwards[0][0].seed + 1}.")
    return streak == len(finished)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("seeds", type=int, nargs="*", help="seeds to replay line by line")
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many fresh declarations")
    parser.add_argument("--jobs", type=int, default=1, help="how many run at once")
    parser.add_argument("--experiments", action="store_true", help="draw experiments, not laws")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    os.environ["JAX_ENABLE_X64"] = "1"  # Otherwise JAX only calls the numpy backend.
    # What a first call loads is loaded once here, and not in every fork.
    sf.families.gamma().fisher().compile()
    seeds = options.seeds or itertools.count(options.start)
    draw = trials.experiment if options.experiments else declaration
    declarations, finished = itertools.islice(fresh(seeds, draw), options.count), []
    for declared, outcome in outcomes(declarations, options.jobs, print if options.seeds else None):
        finished.append((declared, outcome))
        for kind, text in outcome.findings:
            print(f"seed {declared.seed} ({declared.kind}) {kind}: {text[:600]}")
    return 0 if summarise(finished) else 1


if __name__ == "__main__":
    sys.exit(main())
