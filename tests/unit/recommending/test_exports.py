import csv
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from shared.errors import InputError
from store_agent.model.erasing import erase_customers
from store_agent.recommending import everyone
from store_agent.recommending.everyone import recommend_all, recommend_table
from store_agent.recommending.exporting import export_factors, export_implicit
from store_agent.recommending.options import Filters, Side
from store_agent.recommending.recommend import recommend
from tests.unit.model import shop

MODEL = shop.model()


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "filters",
    [Filters(), Filters(repeats=True), Filters(allow=(shop.sku(0), shop.sku(1))), Filters(allow=())],
)
def test_the_table_holds_what_each_customer_would_be_told(tmp_path, monkeypatch, filters):
    monkeypatch.setattr(everyone, "_ROWS_AT_ONCE", 300)
    expected = [
        (who, rank, scored.item, scored.score, answer.basis, scored.title, scored.link)
        for who in MODEL.customer_ids.tolist()
        for answer in [recommend(MODEL, who, 3, filters=filters)]
        for rank, scored in enumerate(answer.items, 1)
    ]
    for name in ("all.parquet", "all.csv"):
        assert recommend_all(MODEL, tmp_path / name, 3, filters=filters).rows == len(expected)
    assert [tuple(row.values()) for row in pq.read_table(tmp_path / "all.parquet").to_pylist()] == expected
    rows = read_csv(tmp_path / "all.csv")
    assert [(row["customer_id"], int(row["rank"]), row["item_id"]) for row in rows] == [
        row[:3] for row in expected
    ]


def test_cells_stay_text_in_a_spreadsheet_and_plain_ids_still_join(tmp_path):
    formulas = ["=1+1", "@SUM(A1)", "+1-234", "-2+3+cmd|x", "\t=1", " =1", "\r1", "\uff1d1+1"]
    plain = ["+442079460000", "00123", 'a,"b"\nc', "Zoë"]
    model = replace(MODEL, customer_ids=np.array([*formulas, *plain, *MODEL.customer_ids[12:]]))
    out = tmp_path / "all.csv"
    assert recommend_all(model, out, 1).guarded_cells == len(formulas)
    assert [row["customer_id"] for row in read_csv(out)[:12]] == [f"'{cell}" for cell in formulas] + plain
    recommend_all(model, out, 1, verbatim=True)
    assert [row["customer_id"] for row in read_csv(out)[:12]] == formulas + plain


def test_a_model_without_customers_gives_empty_tables(tmp_path):
    empty = erase_customers(MODEL, MODEL.customer_ids.tolist())
    assert recommend_all(empty, tmp_path / "all.csv").rows == 0
    assert export_factors(empty, tmp_path / "all.parquet", Side.CUSTOMERS).rows == 0


@pytest.mark.parametrize("side", ["item", "customer"])
def test_factors_export_as_fixed_length_vectors(tmp_path, side):
    export_factors(MODEL, tmp_path / "factors.parquet", Side(f"{side}s"))
    table = pq.read_table(tmp_path / "factors.parquet")
    assert table["vector"].type.list_size == 5
    assert table["id"].to_pylist() == getattr(MODEL, f"{side}_ids").tolist()
    assert table["vector"].to_pylist() == getattr(MODEL, f"{side}_factors").tolist()


@pytest.mark.filterwarnings("error")
def test_the_implicit_model_recommends_alike_and_survives_saving(tmp_path):
    export_implicit(MODEL, tmp_path / "als.npz")
    with threadpool_limits(1, "blas"):
        loaded = AlternatingLeastSquares.load(tmp_path / "als.npz")
    ours = recommend(MODEL, shop.customer(1))
    for peer in (MODEL.to_implicit(), loaded):
        items, scores = peer.recommend(1, MODEL.purchase_matrix()[1])
        assert MODEL.item_ids[items].tolist() == shop.names(ours)
        assert scores == pytest.approx([scored.score for scored in ours.items])
        assert peer.similar_items(5)[0][0] == 5


@pytest.mark.parametrize("write", [recommend_all, export_factors, export_implicit])
def test_no_export_writes_over_a_model(tmp_path, write):
    MODEL.save(tmp_path / "model.npz")
    before = (tmp_path / "model.npz").read_bytes()
    with pytest.raises(InputError):
        write(MODEL, tmp_path / "model.npz")
    assert (tmp_path / "model.npz").read_bytes() == before


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("name", ["sent.csv", "sent.parquet", "resaved.csv"])
def test_a_campaign_leaves_out_what_an_earlier_one_sent(tmp_path, name, wide):
    customers, sent = [shop.customer(1), "=stranger@example.com"], tmp_path / name
    recommend_all(MODEL, sent, 3, customers=customers, wide=wide)
    if name == "resaved.csv":
        sent.write_text(sent.read_text().replace(",", ";").replace('"', "") + ";;;\n", "utf-16")
    table = recommend_table(MODEL, [*map(str.upper, customers), shop.customer(2)], 2, sent=sent, wide=True)
    assert [[row["item_id_1"], row["item_id_2"]] for row in table.to_pylist()] == [
        shop.names(recommend(MODEL, who, 2, offset=offset))
        for who, offset in ((customers[0], 3), (customers[1], 3), (shop.customer(2), 0))
    ]


@pytest.mark.parametrize("name", ["list.csv", "list.parquet"])
def test_another_file_is_not_taken_for_an_earlier_export(tmp_path, name):
    (tmp_path / name).write_text(f"customer_id\n{shop.customer(1)}\n")
    with pytest.raises(InputError, match="not a whole export"):
        recommend_table(MODEL, sent=[tmp_path / name])
