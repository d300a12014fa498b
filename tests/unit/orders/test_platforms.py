"""Exports as further platforms and languages write them."""

import pytest

from shared.errors import InputError
from store_agent.orders.options import OrderOptions
from store_agent.orders.reading import read_catalog, read_orders

BIGCOMMERCE_HEAD = "Order ID,Customer ID,Customer Email,Order Date,Order Status,Order Total (inc tax),"
DETAILS = (
    "Product ID: 1, Product Qty: {}, Product SKU: {}, Product Name: {}, Product Variation Details: Size: S, "
    "Product Unit Price: 10.00, Product Total Price: 0"
)
# In each, one customer buys two of X and one of Y at 10 each, and an order of N comes to nothing.
ORDERS = {
    "BigCommerce": f"""{BIGCOMMERCE_HEAD}Product Details
1,0,a@example.com,14/03/2025,Shipped,35,"{DETAILS.format(2, "X", "Mug, big")}|{DETAILS.format(1, "", "Y")}"
2,0,a@example.com,15/03/2025,Declined,15,"{DETAILS.format(1, "N", "Cap")}"
3,0,a@example.com,15/03/2025,Shipped,15,
""",
    "BigCommerce by line": f"""{BIGCOMMERCE_HEAD}Product ID,Product Qty,Product SKU,Product Unit Price
1,7,a@example.com,14/03/2025,Shipped,35,1,2,X,10
1,7,a@example.com,14/03/2025,Shipped,35,2,1,Y,10
2,7,a@example.com,15/03/2025,Incomplete,15,3,1,N,10
""",
    "PrestaShop": """\
id_order;id_customer;email;date_add;current_state;product_id;product_quantity;unit_price_tax_incl
1;7;a@example.com;2025-03-14 00:00:00;5;X;2;10.000000
1;7;a@example.com;2025-03-14 00:00:00;5;Y;1;10.000000
2;7;a@example.com;2025-03-15 00:00:00;8;N;1;10.000000
""",
    "Squarespace": """\
Order ID,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku
00001,a@example.com,PAID,2025-03-14 00:00:00 +0000,2,Mug,10,X
00001,,,,1,Cap,10,Y
00002,a@example.com,refunded,2025-03-15 00:00:00 +0000,1,Hat,10,N
00002,a@example.com,,,1,Hat,10,N2
""",
    "Square": """\
Date,Item,Qty,SKU,Gross Sales,Net Sales,Transaction ID,Event Type,Customer ID
2025-03-14,Mug,2.0,X,$25.00,$20.00,t1,Payment,C1
2025-03-14,Y,1.0,,$10.00,$10.00,t1,Payment,C1
2025-03-14,Custom Amount,1.0,,$5.00,$5.00,t1,Payment,C1
""",
    "WooCommerce in Spanish": """\
Número de pedido,Estado del pedido,Fecha del pedido,Correo electrónico (facturación),SKU,\
Cantidad (- reembolso),Precio
1,Completado,2025-03-14,a@example.com,X,2,10
1,Completado,2025-03-14,a@example.com,Y,1,10
2,Cancelado,2025-03-15,a@example.com,N,1,10
""",
    "French": """\
Numéro de commande;État de la commande;Date de commande;E-mail (Facturation);\
Nom de l\u2019élément;Quantité;Prix
1;Terminée;14/03/2025;a@example.com;X;2;10,00
1;;14/03/2025;;Y;1;10,00
2;Annulée;15/03/2025;a@example.com;N;1;10,00
""",
    "German": """\
Bestellnummer;Bestelldatum;Kundennummer;Artikelnummer;Bezeichnung;Menge;Einzelpreis;Gesamtpreis;Status
1;14.03.2025;K1;X;Tasse;2;10,00;20,00;Versandt
1;14.03.2025;K1;Y;Kappe;1;10,00;10,00;Versandt
1;14.03.2025;K1;V;Versandkosten;1;4,00;4,00;Versandt
2;15.03.2025;K1;N;Hut;1;10,00;10,00;Storniert
""",
}


def lines_of(orders):
    lines = orders.lines
    return sorted(zip(orders.item_ids[lines.item], lines.quantity, lines.amount.round(2), strict=True))


@pytest.mark.parametrize("name", ORDERS)
def test_orders_need_no_option(save, name):
    orders = read_orders(save(ORDERS[name]))
    assert lines_of(orders) == [("X", 2, 20), ("Y", 1, 10)]
    assert (len(orders.customer_ids), set(orders.lines.time)) == (1, {1_741_910_400})


def test_a_state_that_a_prestashop_module_added_is_asked_about(save):
    path = save(ORDERS["PrestaShop"].replace(";8;", ";21;"))
    with pytest.raises(InputError, match=r"'21'.*--purchase-words"):
        read_orders(path)
    assert len(read_orders(path, OrderOptions(purchase_words="21")).item_ids) == 3


def test_a_rarer_name_does_not_rival_a_usual_one(save):
    orders = read_orders(save("email,Kundennummer,sku,article_id\na@example.com,7,X,9\n"))
    assert (orders.customer_ids.tolist(), orders.item_ids.tolist()) == (["a@example.com"], ["X"])


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("quantity,price\na,x,1,10\na,x,3,27", [(1, 10), (3, 27)]),
        ("quantity,price\na,x,1,10\na,x,3,9", [(1, 10), (3, 27)]),
        ("AMOUNT,SALES_PRICE\na,x,1,10\na,x,2,20", [(1, 10), (2, 20)]),
        ("amount,price\na,x,10,10\na,x,20,10", [(1, 10), (1, 20)]),
        ("quantity,total price,unit_price_tax_incl\na,x,2,,10", [(2, 20)]),
        ("quantity,price,line discount\na,x,2,10,5\na,x,3,10,", [(2, 15), (3, 30)]),
        ("quantity,price\na,x,3,10\na,x,-1,10", [(2, 20)]),
    ],
)
def test_what_a_line_cost(save, text, lines):
    assert [line[1:] for line in lines_of(read_orders(save(f"user,sku,{text}\n")))] == lines


def test_the_prices_of_rival_products_are_not_what_was_paid(save):
    orders = read_orders(save("user,sku,price.x,price.y,price.z\na,y,1,2,3\n"))
    assert "price" not in orders.exports[0].columns


HEADER = "order,user,sku,quantity,date\n"
FIRST = "1,a,x,1,2025-03-14\n1,a,x,1,2025-03-14\n2,a,y,1,2025-03-15\n"


@pytest.mark.parametrize(
    ("rest", "items"),
    [
        (f"{HEADER}2,a,y,1,2025-03-15\n3,a,y,-1,2025-03-16\n", "xx"),
        (f"{FIRST}3,a,z,1,2025-03-16\n", "xxyz"),
        (FIRST * 2, "xxy"),
        ("1,a,x,1,2025-03-14\n2,a,z,1,2025-03-15\n", "xxxyz"),  # an order's lines are scattered
        ("1,a,x,1,2025-04-01\n1,a,x,1,2025-04-01\n", "xxxxy"),  # a receipt's number is used again
    ],
)
def test_overlapping_exports_in_one_file(save, rest, items):
    assert "".join(item for item, _, _ in lines_of(read_orders(save(HEADER + FIRST + rest)))) == items


CATALOGS = {
    "BigCommerce": (
        """\
Item Type,Product ID,Product Name,Product Code/SKU,Price,Sale Price,Product Visible?,Track Inventory,\
Current Stock Level
Product,1,Shirt,SH,10,8,Y,by option,0
  SKU,1,[S]Size=S,SH-S,,,,,0
  SKU,2,[S]Size=M,SH-M,,,,,3
  Rule,9,,SH-M,[ADD]2,,Y,,
Product,2,Mug,MUG,5,0.00,Y,none,0
Product,3,Cap,CAP,5,0.00,Y,by product,0
  SKU,3,[S]Size=S,CAP-S,,,,,4
Product,4,Hat,,5,0.00,N,none,0
""",
        {"SH": (True, 8), "MUG": (True, 5), "CAP": (False, 5), "4": (False, 5)},
    ),
    "newer BigCommerce": (
        """\
Item,ID,Name,SKU,Inventory Tracking,Current Stock,Price,Is Visible
Product,1,Shirt,SH,variant,9,10,TRUE
Variant,2,,SH-S,,0,12,
Image,3,,,,,,
Product,2,Mug,MUG,none,0,5,TRUE
""",
        {"SH": (False, 10), "MUG": (True, 5)},
    ),
    "PrestaShop": (
        """\
Product ID;Active (0/1);Name *;Price tax excluded;Reference #;Quantity;Visibility;Unit price;\
Available for order (0 = No, 1 = Yes)
1;1;Mug;5;A;3;both;40;1
2;1;Cap;6;B;3;none;;1
3;0;Hat;7;C;3;;;1
4;1;Pen;8;D;3;;;0
""",
        {"1": (True, 5), "2": (False, 6), "3": (False, 7), "4": (False, 8)},
    ),
    "variants under their product": (
        "name,optionValues,sku,price,stockOnHand\nShirt,S,SH-S,10,0\n,M,SH-M,12,3\nMug,,MUG,5,0\n",
        {"SH-S": (True, 12), "MUG": (False, 5)},
    ),
    "WooCommerce with sales": (
        """\
Type,SKU,Name,Published,Date sale price starts,Date sale price ends,Sale price,Regular price
simple,OVER,Mug,1,2020-01-01,2020-02-01 23:59:59,4,5
simple,SOON,Cap,1,2098-01-01,,4,5
simple,,Hat,1,2020-01-01,2098-01-01,4,5
""",
        {"OVER": (True, 5), "SOON": (True, 5), "Hat": (True, 4)},
    ),
    "Magento with sales": (
        "sku,product_online,price,special_price,special_price_to_date\nA,1,5,4,\nB,1,5,4,1/2/20\n",
        {"A": (True, 4), "B": (True, 5)},
    ),
}


@pytest.mark.parametrize("name", CATALOGS)
def test_catalogs(save, name):
    text, wanted = CATALOGS[name]
    items, catalog = read_catalog(save(text))
    assert dict(zip(items, zip(catalog.available, catalog.prices, strict=True), strict=True)) == wanted


def test_etsy_orders_find_their_listing_by_its_title(save):
    listings = save('TITLE,PRICE,CURRENCY_CODE,QUANTITY,MATERIALS,SKU\nOwl,9,USD,2,,"A,B"\nFox,7,USD,0,,\n')
    sold = save("Sale Date,Item Name,Buyer,Listing ID\n03/14/25,Owl,a1,71\n03/14/25,Elk,a1,72\n")
    orders = read_orders(sold, OrderOptions(catalog=listings))
    available = dict(zip(orders.item_ids, orders.catalog.available, strict=True))
    assert available == {"Owl": True, "Fox": False, "72": False}
    assert orders.catalog.variants == {"71": "Owl"}


@pytest.mark.parametrize(
    ("column", "offered", "withdrawn"),
    [
        ("status", "publish", "draft"),
        ("availability", "https://schema.org/InStock", "https://schema.org/OutOfStock"),
        ("deleted_at", "", "2025-03-14"),
        ("is_salable", "1", "0"),
        ("listing_status", "active", "sold_out"),
        ("Actif (0/1)", "1", "0"),
    ],
)
def test_what_withdraws_a_product(save, column, offered, withdrawn):
    _, catalog = read_catalog(save(f"sku,{column}\nA,{offered}\nB,{withdrawn}\n"))
    assert catalog.available.tolist() == [True, False]
