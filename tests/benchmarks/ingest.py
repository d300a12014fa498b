"""Ingest of a log of full URLs: against pandas with `urlsplit`, at ten times the rows, and over 90 days.

    python -m tests.benchmarks.ingest [--quick] [--case peer|tenfold|daily] [--keep DIR] [--prepare]

Every timing is of a fresh process, from before its imports until the result is on disk; memory is its peak
resident size. The logs are generated: they show speed only.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS_PER_PERSON = 100
DAYS = 90


def generate(folder, rows, day=0):
    """A day in time order. Hosts and words follow Zipf's law; 6% of rows are searches and 1% are not the web.

    People, hosts and searches all grow with the rows, and each day 2% of the people are new.
    """
    path = folder / f"log-{rows}-day-{day}.csv"
    if path.exists():
        return path
    import duckdb

    def zipf(values, salt):
        return f"floor(pow({values}, hash(i, {salt}) % 1000003 / 1000003))::BIGINT"

    def word(salt):
        return f"translate({zipf(30_000, salt)}::VARCHAR, '0123456789', 'aeionrstlm') || 's'"

    people = rows // ROWS_PER_PERSON
    draft = path.with_suffix(".part")
    duckdb.connect().execute(f"""
        SET enable_progress_bar = false;
        COPY (SELECT
            'person' || ({day * people // 50} + hash(i, 1) % {people})::BIGINT || '@example.com' AS user_id,
            CASE WHEN hash(i, 2) % 100 < 6
                THEN 'https://www.google.com/search?client=firefox&q=' || {word(3)} || '+' || {word(4)}
                    || '&ei=' || hex(hash(i))
                WHEN hash(i, 2) % 100 = 6
                THEN ['chrome://newtab/', 'http://10.0.0.1/admin', 'http://wiki/home'][1 + i % 3]
                ELSE 'https://www.site' || {zipf(rows // 50, 5)} || '.com/articles/' || hex(hash(i, 6))
                    || if(i % 3 = 0, '?utm_source=newsletter&id=' || i, '') END AS url,
            strftime(make_timestamp((1767225600 + i * 86400 // {rows}) * 1000000), '%Y-%m-%dT%H:%M:%SZ')
                AS timestamp
        FROM range({day * rows}, {(day + 1) * rows}) AS numbers(i)) TO '{draft}' (FORMAT csv)
    """)
    return draft.rename(path)


def with_sidelight(log, out):
    from collator_service.logs.store import LogStore

    store = LogStore(out) if out.exists() else LogStore.create(out)
    return store.ingest(log, retention_days=36_500).rows


def with_pandas(log, out):
    """What an operator would write. It does less: no IDs are hashed, no queries stemmed, no hosts checked."""
    from urllib.parse import parse_qs, urlsplit

    import pandas as pd

    frame = pd.read_csv(log, dtype=str)
    hosts, queries = [], []
    for url in frame.pop("url").tolist():
        parts = urlsplit(url)
        host = parts.hostname if parts.scheme in ("http", "https") else None
        hosts.append(host and host.removeprefix("www."))
        queries.append(parse_qs(parts.query).get("q", [None])[0] if host == "www.google.com" else None)
    frame = frame.assign(host=hosts, query=queries, timestamp=pd.to_datetime(frame["timestamp"]))
    frame = frame[frame["host"].notna()]
    frame.to_parquet(out)
    return len(frame)


def measure(reader, log, out):
    command = [sys.executable, "-m", "tests.benchmarks.ingest", "--child", reader.__name__, log, out]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def child(reader, log, out):
    start = time.perf_counter()
    rows = {"with_sidelight": with_sidelight, "with_pandas": with_pandas}[reader](Path(log), Path(out))
    seconds = time.perf_counter() - start
    # Linux carries `ru_maxrss` over from the parent, which may have generated the log.
    status = Path("/proc/self/status")
    if status.exists():
        peak = int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps({"rows": rows, "seconds": seconds, "gigabytes": peak / 1e9}))


def show(case, ours, baseline, ratio, target):
    cost = f"{ours['seconds']:.2f} s, {ours['gigabytes']:.2f} GB"
    print(f"| {case} | {cost} | {baseline} | {ratio} | {target} |", flush=True)


def peer(inputs, work, rows):
    log = generate(inputs, rows)
    ours, theirs = measure(with_sidelight, log, work / "ours"), measure(with_pandas, log, work / "theirs")
    baseline = f"pandas with `urlsplit`: {theirs['seconds']:.1f} s, {theirs['gigabytes']:.2f} GB"
    ratio = f"{theirs['seconds'] / ours['seconds']:.1f}x as fast"
    show(f"{rows:,} rows", ours, baseline, ratio, "6x as fast, under 1 GB")


def tenfold(inputs, work, rows):
    small = measure(with_sidelight, generate(inputs, rows), work / "small")
    large = measure(with_sidelight, generate(inputs, 10 * rows), work / "large")
    ratio = f"{large['seconds'] / small['seconds']:.1f}x as long"
    show(f"{10 * rows:,} rows", large, f"{rows:,} rows: {small['seconds']:.2f} s", ratio, "12x, under 4 GB")


def daily(inputs, work, rows):
    """Days 2 and 90 are each timed three times, on copies of the store."""
    from collator_service.logs.store import LogStore

    rows //= 20
    store, timings = LogStore.create(work / "daily"), []
    for day in range(DAYS):
        log = generate(work, rows, day)
        if day + 1 in (2, DAYS):
            copies = [work / f"day-{day}-{attempt}" for attempt in range(3)]
            for copy in copies:
                store.copy_to(copy)
            runs = [measure(with_sidelight, log, copy) for copy in copies]
            timings.append({key: statistics.median(run[key] for run in runs) for key in runs[0]})
        with_sidelight(log, work / "daily")
        log.unlink()
    early, late = timings
    ratio = f"{late['seconds'] / early['seconds']:.2f}x as long"
    show(f"day {DAYS}, {rows:,} rows a day", late, f"day 2: {early['seconds']:.2f} s", ratio, "2x")


def main():
    cases = {case.__name__: case for case in (peer, tenfold, daily)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--quick", action="store_true", help="200,000 rows in place of --rows")
    parser.add_argument("--rows", type=int, default=10_000_000, help="rows in the base case")
    parser.add_argument("--case", choices=cases, action="append", help="run only this case; may be repeated")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the large logs here, and reuse them")
    parser.add_argument("--prepare", action="store_true", help="only generate the large logs, into --keep")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return child(*options.child)
    rows, chosen = 200_000 if options.quick else options.rows, options.case or cases
    with tempfile.TemporaryDirectory() as work:
        inputs = options.keep or Path(work)
        inputs.mkdir(parents=True, exist_ok=True)
        if options.prepare:
            return [generate(inputs, size) for size in [rows] + [10 * rows] * ("tenfold" in chosen)]
        print("| ingest | Sidelight | baseline | ratio | target |\n|---|---|---|---|---|")
        return [cases[name](inputs, Path(work), rows) for name in chosen]


if __name__ == "__main__":
    main()
