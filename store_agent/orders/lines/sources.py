"""The order exports that are recognised. To add one, add a `Source` above the general ones.

Roles beyond those that `OrderOptions` can name:

    other_customer  stands in where `customer` is empty; likewise `other_referrer` and `other_campaign`
    order_status    holds for the whole order, where `status` may differ from line to line
    other_status    counts only where its word undoes the sale
    cancelled_at    a date here cancels the order
    cancelled, returned     a yes here means what the column's name says, for this line
    updated         when the order last changed
    refunded        a quantity to take off
    parent          anything here makes the line a part of another line
    discount        what was taken off the line's price times its quantity
    items           a list of items, as JSON or as BigCommerce's `Product Details`
    landing         the first URL of the visit, for its utm_campaign

`roles.py` confirms these by their values, and finds columns that are not listed here.
"""

from dataclasses import replace

from shared.tables.sources import Source

EMAIL_COLUMNS = ("email", "email address", "customer email", "buyer email", "user email", "billing email")
PHONE_COLUMNS = ("phone", "phone number", "customer phone", "mobile")
NUMBER_COLUMNS = (
    *(f"{person} id" for person in ("customer", "user", "client", "member", "buyer")),
    *("customer number", "customer no"),
)
CUSTOMER_COLUMNS = (*NUMBER_COLUMNS, "customer", "user", *EMAIL_COLUMNS, "hashed email", *PHONE_COLUMNS)

_LASTING_IDS = ("customer unique id", "unique customer id", "master customer id", "customer master id")
_SKUS = ("item id", "sku", "product id", "stock code", "product code", "item code", "product sku", "item sku")
_NAMES = ("product name", "item name", "product title", "item title", "product", "item")
_CODES = (*_SKUS, "variant sku", "item number", "article number", "asin")

# These name a customer or an item only in a file that has none of the names above.
_RARER_CUSTOMERS = (
    *("contact email", "member number", "customer code", "buyer username", "id customer"),
    *("Kundennummer", "Kundennr", "Kunden-ID", "Kunde", "E-Mail-Adresse", "E-Mail (Abrechnung)"),
    *("Klantnummer", "Klant", "E-mailadres", "Numero client", "Code client", "ID client", "Client"),
    *("Adresse e-mail", "Courriel", "E-mail (Facturation)", "Cliente", "ID cliente", "Codigo cliente"),
    *("Codigo de cliente", "Codigo do cliente", "Codice cliente", "Correo", "Correo electronico"),
    "Correo electronico (facturacion)",
)
_RARER_CODES = (
    *("article id", "product number", "product reference", "product variant sku", "line sku"),
    *("Artikelnummer", "Artikelnr", "Art.-Nr.", "Produktnummer", "Artikelcode", "UGS", "Code article"),
    *("Reference article", "Code produit", "Reference produit", "Codigo de producto", "Codigo de articulo"),
    *("Codigo do produto", "Codice articolo", "Codice prodotto"),
)
_RARER_NAMES = (
    *("item description", "Artikelname", "Produktname", "Bezeichnung", "Artikelbezeichnung", "Produkt"),
    *("Productnaam", "Artikelnaam", "Nom du produit", "Nom de l'element", "Designation", "Produit"),
    *("Nombre del producto", "Nombre del articulo", "Producto", "Nome do produto", "Produto"),
    *("Nome prodotto", "Prodotto"),
)
_ARRIVAL = {
    "referrer": ("referrer", "referer", "referring site", "referrer url", "referrer host", "utm source"),
    "campaign": ("campaign", "utm campaign", "campaign name"),
    "landing": ("landing site", "landing page", "landing url"),
}
_SHARED = ("order", "title", "order_status", "updated")
_GENERAL = {
    "customer": CUSTOMER_COLUMNS,
    "item": _CODES,
    "title": (*_NAMES, "title", "description", *_RARER_NAMES, "Omschrijving", "Descripcion", "Descrizione"),
    "time": (
        *("timestamp", "order date", "invoice date", "purchase date", "transaction date", "ordered at"),
        *("purchased at", "created at", "event time", "datetime", "date", "time"),
    ),
    "order": (
        *("order id", "order number", "order no", "order #", "order", "transaction id"),
        *("invoice no", "invoice number", "invoice id", "invoice", "receipt number", "receipt no"),
        *("order name", "order reference", "Bestellnummer", "Bestellnr", "Auftragsnummer", "Rechnungsnummer"),
        *("Ordernummer", "Bestelnummer", "Numero de commande", "Numero de pedido", "Numero do pedido"),
        *("Numero ordine", "Numero d'ordine"),
    ),
    "quantity": ("quantity", "qty", "units"),
    "price": ("unit price", "item price", "product price", "price", "sold for"),
    "discount": ("line discount",),
    "amount": ("line total", "line amount", "item total", "row total", "amount", "revenue", "sales", "total"),
    "status": ("line status", "item status", "status"),
    "order_status": ("order status", "financial status", "payment status"),
    "cancelled_at": ("cancelled at", "canceled at"),
    "cancelled": ("cancelled", "canceled", "is cancelled", "is canceled"),
    "returned": ("returned", "is returned", "refunded", "is refunded"),
    "refunded": ("refunded quantity", "quantity refunded", "returned quantity", "quantity returned"),
    "updated": ("updated at", "modified at", "last modified"),
    "event": ("event name", "event type"),
    **_ARRIVAL,
}

_LAST_CLICK = "session_traffic_source_last_click.manual_campaign"

_SHOPIFY = Source(
    "Shopify orders",
    {
        "customer": ("Email",),
        "other_customer": ("Phone",),
        "item": ("Lineitem sku",),
        "title": ("Lineitem name",),
        "time": ("Created at",),
        "order": ("Name", "Id", "Order ID"),  # the last is Squarespace's, which copies this layout
        "quantity": ("Lineitem quantity",),
        "price": ("Lineitem price",),
        "discount": ("Lineitem discount",),
        "other_status": ("Lineitem fulfillment status",),
        "order_status": ("Financial Status",),
        "cancelled_at": ("Cancelled at",),
        "updated": ("Updated at",),
        **_ARRIVAL,
    },
    needs=(("customer", "other_customer"), ("item", "title")),
    marks=("Lineitem name",),
    shared=_SHARED,
)
_SHOPIFY_BY_SKU = replace(_SHOPIFY, marks=("Lineitem sku",))
_PLAIN = Source(
    "plain orders",
    _GENERAL,
    needs=(("customer",), ("item",)),
    strict=("customer", "item"),
    sparse=("status", "order_status", "cancelled_at", "cancelled", "returned", "refunded"),
    shared=_SHARED,
)
MAGENTO = Source(
    "Magento order items",
    {
        "customer": ("customer_email",),
        "other_customer": ("customer_id",),
        "item": ("sku",),
        "title": ("name", "product_name"),
        "time": ("created_at",),
        "order": ("increment_id", "order_id"),
        "quantity": ("qty_ordered",),
        "price": ("price",),
        "amount": ("row_total",),
        "discount": ("discount_amount",),
        "refunded": ("qty_refunded",),
        "parent": ("parent_item_id",),
        "order_status": ("state", "status"),
        "updated": ("updated_at",),
    },
    needs=(("customer", "other_customer"), ("item",)),
    marks=("qty_ordered",),
    shared=_SHARED,
)
GOOGLE_ANALYTICS = Source(
    "Google Analytics 4 events",
    {
        "customer": ("user_id",),
        "items": ("items",),
        "item": ("item_id",),
        "title": ("item_name",),
        "quantity": ("quantity",),
        "price": ("price",),
        "event": ("event_name",),
        "time": ("event_timestamp",),
        "order": ("ecommerce.transaction_id", "transaction_id"),
        "referrer": (f"{_LAST_CLICK}.source", "traffic_source.source"),
        "campaign": (f"{_LAST_CLICK}.campaign_name", "traffic_source.name"),
        "other_referrer": ("collected_traffic_source.manual_source",),
        "other_campaign": ("collected_traffic_source.manual_campaign_name",),
    },
    marks=("event_name", "event_timestamp"),
)
ETSY = Source(
    "Etsy sold order items",
    {
        "customer": ("Buyer User ID", "Buyer"),
        "item": ("Listing ID",),
        "title": ("Item Name",),
        "time": ("Sale Date",),
        "order": ("Order ID",),
        "quantity": ("Quantity",),
        "price": ("Price",),
    },
    needs=(("customer",),),
    marks=("Sale Date", "Listing ID"),
    shared=_SHARED,
)
BIGCOMMERCE = Source(
    "BigCommerce orders",
    {
        "customer": ("Customer Email", "Billing Email"),
        "items": ("Product Details",),
        "item": ("Product SKU",),
        "title": ("Product Name",),
        "time": ("Order Date",),
        "order": ("Order ID",),
        "quantity": ("Product Qty",),
        "price": ("Product Unit Price",),
        "order_status": ("Order Status",),
    },
    needs=(("customer",), ("items", "item")),
    marks=("Order Status", "Order Total (inc tax)"),
    shared=_SHARED,
)
PRESTASHOP = Source(
    "PrestaShop order details",
    {
        "customer": ("email", "id_customer"),
        "item": ("product_id", "product_reference"),
        "title": ("product_name",),
        "time": ("date_add",),
        "order": ("id_order",),
        "quantity": ("product_quantity",),
        "price": ("unit_price_tax_incl", "product_price"),
        "updated": ("date_upd",),
    },
    needs=(("customer",), ("item",)),
    marks=("id_order", "product_quantity"),
    shared=_SHARED,
)

COMPLETE = (_SHOPIFY, _SHOPIFY_BY_SKU, GOOGLE_ANALYTICS, ETSY, BIGCOMMERCE)
"""Sources whose platform fixes their columns, so that no others need a look."""

SOURCES = (
    _SHOPIFY,
    _SHOPIFY_BY_SKU,
    Source(
        "WooCommerce orders",
        {
            "customer": ("Email (Billing)",),
            "other_customer": ("Customer User ID", "Customer ID"),
            "item": ("SKU",),
            "title": ("Item Name", "Product Name"),
            "time": ("Order Date",),
            "order": ("Order Number", "Order ID"),
            "quantity": ("Quantity (- Refund)", "Quantity"),
            "price": ("Item Cost", "Item Price"),
            "amount": ("Order Line Total", "Order Line (w/o tax)"),
            "order_status": ("Order Status",),
            "updated": ("Modification Date",),
            **_ARRIVAL,
        },
        needs=(("item", "title"),),
        marks=("Email (Billing)",),
        shared=_SHARED,
    ),
    MAGENTO,
    GOOGLE_ANALYTICS,
    ETSY,
    BIGCOMMERCE,
    PRESTASHOP,
    # Some marketplaces give each order a new `customer_id`, and keep the person in a second column.
    replace(_PLAIN, columns=_GENERAL | {"customer": _LASTING_IDS}),
    replace(_PLAIN, name="till or ERP", marks=("StockCode",), strict=("customer",)),
    *(
        replace(_PLAIN, columns=_GENERAL | {"customer": customers, "item": items})
        for customers in (CUSTOMER_COLUMNS, (*CUSTOMER_COLUMNS, *_RARER_CUSTOMERS))
        for items in (_CODES, _RARER_CODES, _NAMES, (*_CODES, *_NAMES, *_RARER_NAMES))
    ),
    Source(
        "WooCommerce Analytics",
        {"sign": ("Items sold", "Customer type", "Net sales")},
        needs=(("sign",),),
        marks=("Product(s)",),
        refusal="It is a WooCommerce Analytics report, which has no e-mail addresses or SKUs. "
        "Use an order export plugin, with one row per line item and the columns Email (Billing) and SKU.",
    ),
    Source(
        "Magento order grid",
        {"sign": ("Purchase Point", "Bill-to Name", "Grand Total (Base)")},
        needs=(("sign",),),
        refusal="It is Magento's order grid, which lists no products. "
        "Export the table sales_order_item joined to sales_order, with order_id, customer_email, sku, "
        "parent_item_id, qty_ordered, qty_refunded and created_at.",
    ),
    Source(
        "PrestaShop order list",
        {"sign": ("New client", "Nouveau client", "Nuevo cliente", "Nuovo cliente", "Novo cliente")},
        needs=(("sign",),),
        marks=("ID",),
        refusal="It is PrestaShop's list of orders, which names no products. In its SQL Manager, export "
        "the table order_detail joined to orders and customer, with id_order, email, date_add, "
        "current_state, product_id, product_name, product_quantity and product_quantity_refunded.",
    ),
    Source(
        "orders with columns for each item",
        {},
        marks=("line_item_1",),
        refusal="It has one row for each order, with its items side by side. "
        "Export it again with a separate row for each line item.",
    ),
)
