"""Reading orders, against pandas doing the same job. Each run is a fresh process, imports included."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

PURCHASES, CUSTOMERS, ITEMS = 350_000, 48_000, 9_000
SHOPIFY_COLUMNS = {"customer_id": "Email", "item_id": "Lineitem sku", "timestamp": "Created at"}


def ours(path):
    from store_agent.orders.reading import read_orders

    return read_orders(path).purchases


def with_pandas(path):
    """What an operator would write for a file whose shape they know."""
    import pandas as pd
    from scipy.sparse import csr_array

    if "shopify" in path:
        order_cells = ["Email", "Financial Status", "Cancelled at"]
        columns = ["Name", *order_cells, "Created at", "Lineitem sku", "Lineitem name", "Lineitem quantity"]
        lines = pd.read_csv(path, dtype=str, usecols=columns, keep_default_na=False, na_values="")
        lines[order_cells] = lines.groupby("Name")[order_cells].transform("first")
        paid = ~lines["Financial Status"].isin(["refunded", "voided"]) & lines["Cancelled at"].isna()
        lines = lines[paid & (lines["Lineitem quantity"].astype(float) > 0)]
        lines.groupby("Lineitem sku")["Lineitem name"].last()
        lines = lines.rename(columns={shopify: plain for plain, shopify in SHOPIFY_COLUMNS.items()})
    elif path.endswith(".parquet"):
        lines = pd.read_parquet(path)
    else:
        lines = pd.read_csv(path, dtype=str, keep_default_na=False, na_values="")
    lines = lines.dropna(subset=["customer_id", "item_id"])
    keys = lines["customer_id"].str.strip().str.lower()
    gmail = keys.str.endswith("@gmail.com")
    keys[gmail] = keys[gmail].str.replace(r"\+.*|@.*|\.", "", regex=True) + "@gmail.com"
    lines["row"], customers = pd.factorize(keys, sort=True)
    lines["column"], items = pd.factorize(lines["item_id"].str.strip(), sort=True)
    lines["time"] = pd.to_datetime(lines["timestamp"], utc=True)
    lines.sort_values("time").groupby("row")["customer_id"].last().to_numpy(str)
    pairs = lines.groupby(["row", "column"])["time"].agg(["min", "max"]).reset_index()
    shape = (len(customers.to_numpy(str)), len(items.to_numpy(str)))
    return csr_array((np.ones(len(pairs), np.float32), (pairs["row"], pairs["column"])), shape)


def write(path, scale):
    """Orders of one to a few lines, by customers and of items whose popularity follows a power law."""
    import pandas as pd

    random = np.random.default_rng(0)
    size, customers, items = (int(count * scale) for count in (PURCHASES, CUSTOMERS, ITEMS))
    opens = np.append(True, random.random(size - 1) < 0.4)
    order = np.cumsum(opens) - 1
    buyer = random.permutation(customers)[(customers * random.random(size) ** 1.3).astype(int)]
    item = pd.Series((items * random.random(size) ** 2.5).astype(int)).astype(str)
    domain = np.array(["@gmail.com", "@example.com", "@mail.example.org"])[buyer % 3]
    seconds = 1_700_000_000 + np.sort(random.integers(0, 365 * 86_400, size))[opens][order]
    times = pd.Series(np.datetime_as_string(seconds.astype("datetime64[s]")))
    lines = pd.DataFrame(
        {
            "customer_id": ("first.last" + pd.Series(buyer).astype(str) + domain).to_numpy()[order],
            "item_id": "SKU-" + item,
            "timestamp": times + "Z",
        }
    )
    if "shopify" in path.name:
        lines = lines.rename(columns=SHOPIFY_COLUMNS).assign(Name="#" + pd.Series(order).astype(str))
        lines["Email"] = lines["Email"].where(opens)
        lines["Created at"] = times.str.replace("T", " ") + " +0200"
        lines["Financial Status"] = pd.Series(np.where(order % 25, "paid", "refunded")).where(opens)
        lines = lines.assign(**{"Lineitem name": "Shirt, style " + item, "Lineitem quantity": 1})
        lines = lines.assign(
            **{"Cancelled at": "", **{f"Other {n}": "12.50" * (n % 3 == 0) for n in range(60)}}
        )
    if path.suffix == ".parquet":
        lines.assign(timestamp=pd.to_datetime(seconds, unit="s")).to_parquet(path)
    else:
        lines.to_csv(path, index=False)


def measure(reader, path, repeats):
    command = [sys.executable, "-m", "tests.benchmarks.orders", "--run", reader, str(path)]
    runs = [
        json.loads(subprocess.run(command, check=True, capture_output=True).stdout) for _ in range(repeats)
    ]
    return min(runs, key=lambda run: run["seconds"])


def run(reader, path):
    start = time.perf_counter()
    purchases = {"ours": ours, "pandas": with_pandas}[reader](path)
    seconds = time.perf_counter() - start
    # The peak from getrusage would include that of the parent process.
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    print(
        json.dumps(
            {
                "seconds": seconds,
                "mb": int(peak.split()[1]) / 1024,
                "found": [*purchases.shape, purchases.nnz],
            }
        )
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the size, once")
    parser.add_argument("--files", type=Path, help="keep the generated files here, for the next run")
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.run:
        run(*arguments.run)
        return
    print("| file | rows | ours | pandas | speed-up | our memory | pandas' |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, scale in [("plain.csv", 1), ("plain.parquet", 1), ("shopify.csv", 1), ("plain.csv", 10)]:
            scale /= 10 if arguments.quick else 1
            path = Path(arguments.files or scratch) / f"{scale:g}-{name}"
            if not path.exists():
                write(path, scale)
            own, peer = (
                measure(reader, path, 3 if scale == 1 and not arguments.quick else 1)
                for reader in ("ours", "pandas")
            )
            assert own["found"] == peer["found"], "the two readers disagree"
            print(
                f"| {name} | {PURCHASES * scale:,.0f} | {own['seconds']:.2f} s | {peer['seconds']:.2f} s "
                f"| {peer['seconds'] / own['seconds']:.1f}x | {own['mb']:.0f} MB | {peer['mb']:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
