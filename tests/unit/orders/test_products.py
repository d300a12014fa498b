import pytest

from shared.errors import InputError
from store_agent.orders.catalog.texts import MAX_TITLE
from store_agent.orders.inspection import inspect
from store_agent.orders.options import OrderOptions
from store_agent.orders.reading import read_catalog, read_orders
from tests.unit.orders.exports import SHOPIFY, bought

SHOPIFY_PRODUCTS = """\
Handle,Title,Type,Published,Option1 Value,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,\
Variant Inventory Policy,Image Src,Status
shirt,Shirt,Tops,true,M,SH-M,shopify,0,deny,a.png,active
shirt,,,,S,SH-S,shopify,4,deny,,
shirt,,,,L,SH-L,shopify,0,deny,,
mug,Mug,Kitchen,true,Default Title,'007,shopify,-1,deny,a.png,active
mug,,,,,,,,,b.png,
poster,Poster,,true,Large,,,0,deny,,active
"""
WOOCOMMERCE_PRODUCTS = """\
ID,Type,SKU,Name,Published,In stock?,Categories,Parent
11,variation,SH-M,Shirt - M,1,0,,id:10
10,variable,shirt,Shirt,1,1,Tops,
12,variation,SH-S,Shirt - S,1,1,,shirt
13,variation,SH-L,Shirt - L,1,0,,id:10
14,variable,mug,Mug,1,1,Kitchen,
15,variation,007,Mug - Red,1,0,,mug
"""
VARIANTS = [
    ("SH-M", "shirt", "Shirt", "Tops", "out_of_stock"),
    ("SH-S", "shirt", "Shirt", "Tops", "in stock"),
    ("SH-L", "shirt", "Shirt", "Tops", "out of stock"),
    ("007", "mug", "Mug", "Kitchen", "out of stock"),
]
FIELDS = ("id", "item_group_id", "title", "product_type", "availability", "link")
LINKED = [(*row, f"https://shop.example/products/{row[1]}") for row in VARIANTS]
ENTRIES = ["".join(f"<g:{k}>{v}</g:{k}>" for k, v in zip(FIELDS, row, strict=True)) for row in LINKED]
CATALOGS = {
    "Shopify": SHOPIFY_PRODUCTS,
    "WooCommerce": WOOCOMMERCE_PRODUCTS,
    "Merchant TSV": "\n".join(map("\t".join, [FIELDS, *LINKED])),
    "Merchant XML": '<rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>Shop</title>'
    f"<item>{'</item><item>'.join(ENTRIES)}</item></channel></rss>",
    "plain": "\n".join(["sku,product_id,name,category,available,url", *map(",".join, LINKED)]),
}


def with_catalog(save, text, orders=SHOPIFY):
    return read_orders(save(orders), OrderOptions(catalog=save(text)))


@pytest.mark.parametrize("name", CATALOGS)
def test_variants_become_products(save, name):
    orders = with_catalog(save, CATALOGS[name])
    assert bought(orders) >= {("a@example.com", "shirt"), ("a@example.com", "mug"), ("+14155552671", "shirt")}
    catalog, both = orders.catalog, orders.item_ids.searchsorted(["mug", "shirt"])
    assert catalog.variants.items() >= {sku: product for sku, product, *_ in VARIANTS}.items()
    assert catalog.titles[both].tolist() == ["Mug", "Shirt"]
    assert catalog.categories[both].tolist() == ["Kitchen", "Tops"]
    assert catalog.available[both].tolist() == [False, True]
    assert name == "WooCommerce" or catalog.links[both[1]].endswith("/products/shirt")


def test_a_line_without_a_sku_finds_its_product_by_name(save):
    orders = with_catalog(save, SHOPIFY_PRODUCTS)
    assert (orders.item_ids.tolist(), orders.catalog.unlisted) == (["mug", "poster", "shirt"], 0)
    assert orders.catalog.available[1]  # its stock is not tracked


def test_a_draft_product_is_not_available_in_any_size(save):
    orders = with_catalog(save, SHOPIFY_PRODUCTS.replace("a.png,active", "a.png,draft"))
    assert orders.catalog.available.tolist() == [False, True, False]


@pytest.mark.parametrize("place", [1, 7])
def test_a_draft_copy_does_not_take_over_its_original(save, place):
    lines = SHOPIFY_PRODUCTS.splitlines()
    lines[place:place] = ["copy,Shirt,,false,M,SH-M,,,,,draft", "old,Poster,,false,Large,,,,,,archived"]
    orders = with_catalog(save, "\n".join(lines))
    assert orders.item_ids[orders.sold].tolist() == ["mug", "poster", "shirt"]


@pytest.mark.parametrize("column", ["parent_id,0", "parent,None", "group,Tops"])
def test_products_without_a_parent_stay_apart(save, column):
    name, cell = column.split(",")
    assert with_catalog(save, f"sku,{name}\nSH-M,{cell}\n007,{cell}\n").catalog.variants == {}


def test_an_unreadable_catalog_is_not_told_to_use_the_orders_option(save):
    (catalog := save("")).write_bytes(b"sku,title\n007,\x81\x8d\n")
    with pytest.raises(InputError, match=r"not text in UTF-8.*save it as UTF-8\.$"):
        read_orders(save(SHOPIFY), OrderOptions(catalog=catalog))


def test_an_unlisted_item_keeps_its_title_and_is_not_available(save):
    catalog = with_catalog(save, "item_id,in stock\n007,1\n").catalog
    assert (catalog.titles[0], catalog.available.tolist(), catalog.unlisted) == (
        "Mug",
        [True, *[False] * 3],
        3,
    )


def test_a_listed_product_is_never_taken_for_postage(save):
    orders = "user,sku,title\na,1,Manual\na,2,Postage\n"
    assert bought(with_catalog(save, "sku\n1\n", orders)) == {("a", "1")}


def test_categories_are_kept_whole_or_refused(save):
    assert (
        with_catalog(save, f"sku,category\n007,{'Tops > ' * 99}Wine\n").catalog.categories[0].endswith("Wine")
    )
    with pytest.raises(InputError, match="categories take over"):
        with_catalog(save, f"sku,category\n007,{'Tops > ' * 999}\n")


def test_texts_are_bounded_and_harmless(save):
    catalog = with_catalog(
        save, f'sku,title,link\n007,"a\n\x1b[31m{"b" * 9_999}",javascript:alert(1)\n'
    ).catalog
    assert (catalog.titles[0], catalog.links[0]) == ("a " + "b" * (MAX_TITLE - 2), "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sku\nother\n", "none of the items"),
        ("sku,title\n007,a,b\n", "line 2"),
        ("Farbe,Preis\nrot,1\n", "called sku"),
        ("<rss><item>", "XML"),
    ],
)
def test_a_catalog_that_cannot_be_used(save, text, cause):
    with pytest.raises(InputError, match=cause):
        with_catalog(save, text)


def availability(save, text, **options):
    ids, catalog = read_catalog(save(text), options=OrderOptions(**options))
    return dict(zip(ids, catalog.available.tolist(), strict=True))


WOOCOMMERCE_ROWS = """
1,variable,A,Hat,1,visible,1,,Hats,
2,variation,A-S,Hat - S,1,visible,backorder,"9,50",,id:1
3,simple,B,Bag,1,visible,0,5,Bags,
4,simple,C,Cup,2,visible,1,5,Cups,
5,"simple, virtual",D,Disc,1,hidden,1,5,Discs,
"""


@pytest.mark.parametrize(
    "header",
    [
        "Typ,Artikelnummer,Name,Veröffentlicht,Sichtbarkeit im Katalog,Vorrätig?,Regulärer Preis,Kategorien,"
        "Übergeordnetes Produkt",
        "Type,SKU,Naam,Gepubliceerd,Zichtbaarheid in catalogus,Op voorraad?,Reguliere prijs,"
        "Categorieën,Hoofd",
        "Type,UGS,Nom,Publié,Visibilité dans le catalogue,En stock ?,Tarif régulier,Catégories,Parent",
        "Tipo,SKU,Nombre,Publicado,Visibilidad en el catálogo,¿Existencias?,Precio normal,"
        "Categorías,Superior",
        "Tipo,SKU,Nome,Publicado,Visibilidade no catálogo,Em estoque?,Preço,Categorias,Ascendente",
        "Tipo,COD,Nome,Pubblicato,Visibilità nel catalogo,In stock?,Prezzo di listino,Categorie,Genitore",
    ],
)
def test_woocommerce_in_other_languages(save, header):
    ids, catalog = read_catalog(save(f"ID,{header}{WOOCOMMERCE_ROWS}"))
    assert (ids.tolist(), catalog.available.tolist()) == (list("ABCD"), [True, False, False, False])
    assert (catalog.titles[0], catalog.categories[0], catalog.prices[0]) == ("Hat", "Hats", 9.5)


def test_woocommerce_in_an_unknown_language_is_refused(save):
    header = "ID,Rodzaj,SKU,Nazwa,Opublikowano,Widok,W magazynie?,Cena,Kategorie,Rodzic"
    with pytest.raises(InputError, match=r"WooCommerce.*English"):
        read_catalog(save(header + WOOCOMMERCE_ROWS))


MAGENTO_PRODUCTS = """\
sku,store_view_code,product_type,categories,name,product_online,visibility,url_key,is_in_stock,\
configurable_variations
HAT-S,,simple,,Hat-S,1,Not Visible Individually,hat-s,0,
HAT-L,,simple,,Hat-L,1,Not Visible Individually,hat-l,1,
HAT,,configurable,Default Category/Men/Hats,Hat,1,"Catalog, Search",hat,1,"sku=HAT-S,size=S|sku=HAT-L,size=L"
HAT,de,configurable,,Hut,2,,,,
BAG,,simple,,Bag,2,"Catalog, Search",bag,1,
PIN,,simple,,Pin,1,Not Visible Individually,pin,1,
SET,,bundle,,Set,1,"Catalog, Search",set,1,
"""


def test_magento(save):
    orders = with_catalog(save, MAGENTO_PRODUCTS, "user,sku\na,HAT-S\na,SET-PIN-BAG\n")
    assert bought(orders) == {("a", "HAT"), ("a", "SET")}
    assert orders.item_ids[orders.catalog.available].tolist() == ["HAT", "SET"]
    hat = orders.catalog[orders.item_ids == "HAT"]
    assert (*hat.titles, *hat.categories, *hat.links) == ("Hat", "Men > Hats", "/hat.html")
    assert not availability(save, MAGENTO_PRODUCTS.replace("hat-l,1", "hat-l,0"))["HAT"]


@pytest.mark.parametrize(
    "stock",
    [
        "Location,Available (not editable)\nhat,Hat,S,H,,Shop,0\nhat,Hat,S,H,,Depot,3\n"
        "bag,Bag,S,B,,Shop,not stocked",
        "Shop,Depot\nhat,Hat,S,H,,0,3\nbag,Bag,S,B,,not stocked,0",
    ],
)
def test_shopifys_inventory_alone_and_beside_its_products(save, stock):
    inventory = f"Handle,Title,Option1 Value,SKU,COO,{stock}\n"
    assert availability(save, inventory) == {"hat": True, "bag": False}
    products = save(
        "Handle,Title,Variant SKU,Variant Inventory Tracker\nhat,Hat,H,shopify\nbag,Bag,B,shopify\n"
    )
    assert read_catalog([products, save(inventory)])[1].available.tolist() == [False, True]


def test_a_title_joins_no_items_where_the_catalog_has_no_variants(save):
    orders = with_catalog(save, "product_id,title\n1,Mug\n", "user,sku,title\na,1,Mug\na,2,Mug - Large\n")
    assert orders.item_ids.tolist() == ["1", "2"]


def test_a_row_of_totals_is_no_product(save):
    assert availability(save, "sku,title,stock\nx,Mug,3\n---,,\nTotal,,3\n") == {"x": True}


def test_a_retired_variant_still_belongs_to_its_product(save):
    orders = with_catalog(save, SHOPIFY_PRODUCTS, "user,sku,title\na,SH-XL,Shirt - XL\na,HAT-S,Hat - S\n")
    assert bought(orders) == {("a", "shirt"), ("a", "HAT-S")}
    assert orders.catalog.variants["SH-XL"] == "shirt"


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("stock_quantity", "3", "0"),
        ("Lagerbestand", '"1,5"', "-1"),
        ("availability", "Pre-order", "Ausverkauft"),
        ("is_active", "TRUE", "FALSE"),
        ("Discontinued", "0", "1"),
        ("State,stock", "Ohio,1", "Utah,0"),
        ("Estado", "Activo", "Agotado"),
        ("sold_out", "no", "yes"),
        ("status,Product Visible?", "active,Y", "active,N"),
    ],
)
def test_a_plain_catalogs_stock_is_found(save, column, yes, no):
    assert availability(save, f"sku,{column}\nx,{yes}\ny,{no}\n") == {"x": True, "y": False}


def test_unknown_words_for_stock_are_asked_about(save):
    text = "sku,availability\nx,green\ny,red\n"
    with pytest.raises(InputError, match=r"'availability'.*'green'.*--purchase-words"):
        availability(save, text)
    assert availability(save, text, purchase_words="green", skip_words="red") == {"x": True, "y": False}


def test_inspect_shows_the_catalog_and_says_when_it_holds_no_stock(save):
    report = "\n".join(inspect(save(SHOPIFY), OrderOptions(catalog=save("sku,name\n007,Mug\n"))).lines())
    assert "plain catalog (sku = sku, title = name)" in report
    assert "It holds no stock" in report
    assert with_catalog(save, SHOPIFY_PRODUCTS).notes == []
