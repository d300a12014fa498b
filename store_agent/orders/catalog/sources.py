"""The product exports that are recognised.

A row is a variant (`sku`) of a `product` or of a `parent` row, or a product by itself. `row_id` is what
WooCommerce's `Parent` may point at. `state` and `published` withdraw a whole product; `in_stock` is one
variant's. `sale_price` holds from `sale_start` to `sale_end`. `roles.py` tells WooCommerce's export by its
values, and finds further columns of stock.
"""

from dataclasses import replace

from shared.tables.sources import Source

SHOPIFY = Source(
    "Shopify products",
    {
        "product": ("Handle", "URL handle"),
        "sku": ("Variant SKU", "SKU"),
        "title": ("Title",),
        "link": ("URL", "Link"),
        "category": ("Type", "Product Category"),
        "other_category": ("Product Category",),
        "state": ("Status",),
        "published": ("Published", "Published on online store"),
        "in_stock": (
            *("Variant Inventory Qty", "Inventory quantity"),
            *("Available", "Available (not editable)", "On hand", "On hand (current)"),
        ),
        "tracker": ("Variant Inventory Tracker", "Inventory tracker"),
        "policy": ("Variant Inventory Policy", "Continue selling when out of stock"),
        "option": ("Option1 Value",),
        "price": ("Variant Price", "Price"),
        "image": ("Image Src", "Product image URL", "Variant Image"),
        "description": ("Body (HTML)", "Description"),
        "added": ("Created At", "Published At"),
    },
    needs=(("product",), ("sku", "option")),
    marks=("Title",),
)
SHOPIFY_INVENTORY = replace(SHOPIFY, name="Shopify inventory")

# WooCommerce writes its headers in the site's language, and translations change between its releases.
WOOCOMMERCE = Source(
    "WooCommerce products",
    {
        "parent": (
            *("Parent", "Ubergeordnetes Produkt", "Ubergeordnet", "Eltern", "Hoofd", "Superior", "Padre"),
            *("Ascendente", "Produto ascendente", "Pai", "Genitore"),
        ),
        "sku": ("SKU", "Artikelnummer", "Artikelnummer (SKU)", "UGS", "REF", "COD"),
        "row_id": ("ID",),
        "title": ("Name", "Naam", "Nom", "Nombre", "Nome"),
        "link": ("Permalink", "External URL"),
        "category": ("Categories", "Kategorien", "Categorieen", "Categorias", "Categorie"),
        "state": (
            *("Visibility in catalog", "Visibility in catalogue", "Sichtbarkeit im Katalog"),
            "Katalogsichtbarkeit",
            *("Zichtbaarheid in catalogus", "Visibilite dans le catalogue", "Visibilidad en el catalogo"),
            *("Visibilidade no catalogo", "Visibilita nel catalogo"),
        ),
        "published": ("Published", "Veroffentlicht", "Gepubliceerd", "Publie", "Publicado", "Pubblicato"),
        "in_stock": (
            *("In stock?", "Vorratig?", "Auf Lager?", "Op voorraad?", "En stock ?", "En inventario?"),
            *("Existencias?", "Em estoque?", "Em stock?", "In magazzino?", "Disponibile?"),
        ),
        "price": (
            *("Regular price", "Regularer Preis", "Reguliere prijs", "Tarif regulier", "Precio normal"),
            *("Preco normal", "Preco", "Prezzo di listino", "Prix de base", "Prix regulier"),
        ),
        "sale_price": (
            *("Sale price", "Angebotspreis", "Actieprijs", "Tarif promo", "Precio rebajado"),
            *("Preco promocional", "Prezzo in offerta", "Prix promo", "Prix de vente"),
        ),
        "sale_start": (
            *("Date sale price starts", "Datum, an dem Angebotspreis beginnt", "Startdatum actieprijs"),
            *("Date de debut de promo", "Dia en que empieza el precio rebajado"),
            "Data di partenza del prezzo in saldo",
        ),
        "sale_end": (
            *("Date sale price ends", "Datum, an dem Angebotspreis endet", "Einddatum actieprijs"),
            *("Date de fin de promo", "Dia en que termina el precio rebajado"),
            "Termine data del prezzo di vendita",
        ),
        "image": ("Images", "Bilder", "Afbeeldingen", "Imagenes", "Imagens", "Immagini", "Immagine"),
        "description": (
            "Description",
            "Beschreibung",
            "Beschrijving",
            "Descripcion",
            "Descricao",
            "Descrizione",
        ),
        "summary": (
            *("Short description", "Kurzbeschreibung", "Korte beschrijving", "Korte omschrijving"),
            *("Description courte", "Descripcion corta", "Descricao curta", "Breve descrizione"),
        ),
    },
)

MAGENTO = Source(
    "Magento products",
    {
        "sku": ("sku",),
        "store_view": ("store_view_code",),
        "kind": ("product_type",),
        "title": ("name",),
        "link": ("url_key",),
        "category": ("categories",),
        "published": ("product_online", "status"),
        "visibility": ("visibility",),
        "in_stock": ("is_in_stock",),
        "option": ("custom_options",),
        "tracker": ("manage_stock",),
        "policy": ("use_config_manage_stock",),
        "children": ("configurable_variations",),
        "price": ("price",),
        "sale_price": ("special_price",),
        "sale_start": ("special_price_from_date",),
        "sale_end": ("special_price_to_date",),
        "image": ("base_image",),
        "description": ("description",),
        "summary": ("short_description",),
        "added": ("created_at",),
    },
    needs=(("sku",),),
    marks=("product_online",),
)

BIGCOMMERCE = Source(
    "BigCommerce products",
    {
        "kind": ("Item Type", "Item"),
        "sku": ("Product Code/SKU", "SKU"),
        "row_id": ("Product ID", "ID"),
        "title": ("Product Name", "Name"),
        "link": ("Product URL",),
        "category": ("Category",),
        "state": ("Allow Purchases?",),
        "published": ("Product Visible?", "Is Visible"),
        "in_stock": ("Current Stock Level", "Current Stock"),
        "tracker": ("Track Inventory", "Inventory Tracking"),
        "price": ("Price",),
        "sale_price": ("Sale Price",),
        "image": ("Product Image URL - 1",),
        "description": ("Product Description", "Description"),
    },
    needs=(("sku",),),
    marks=("Item Type", "Product Code/SKU"),
)

# Etsy lists no IDs, and all of a listing's SKUs in one cell. Its orders find a listing by the title.
ETSY = Source(
    "Etsy listings",
    {
        "product": ("TITLE",),
        "title": ("TITLE",),
        "in_stock": ("QUANTITY",),
        "price": ("PRICE",),
        "image": ("IMAGE1",),
        "description": ("DESCRIPTION",),
    },
    marks=("TITLE", "CURRENCY_CODE", "MATERIALS"),
)

MERCHANT = Source(
    "Google Merchant feed",
    {
        "product": ("item_group_id",),
        "sku": ("id",),
        "title": ("title",),
        "link": ("link",),
        "category": ("product_type", "google_product_category"),
        "other_category": ("google_product_category",),
        "in_stock": ("availability",),
        "price": ("price",),
        "sale_price": ("sale_price",),
        "image": ("image_link",),
        "description": ("description",),
    },
    marks=("id", "title", "link", "availability"),
)

PLAIN = Source(
    "plain catalog",
    {
        "product": ("product id", "item group id", "group id", "handle", "item id"),
        "parent": ("parent id", "parent sku", "parent"),
        "sku": (
            *("sku", "variant sku", "variant id", "stock code", "item id", "product code"),
            *("product code/sku", "product sku", *WOOCOMMERCE.columns["sku"], "reference", "id", "item"),
        ),
        "title": (
            *("title", "name", "product name", "item name", "product title", "product"),
            *(*WOOCOMMERCE.columns["title"], "description"),
        ),
        "link": ("link", "url", "product url", "permalink"),
        "category": (
            "category",
            "categories",
            "product type",
            "product category",
            "category name",
            "type",
            "categories (x,y,z...)",
        ),
        "state": ("status", "active"),
        "published": ("published", "available for order", "available for order (0 = no, 1 = yes)"),
        "option": ("option values", "option value 1"),
        "in_stock": (
            "available",
            "availability",
            "in stock",
            "stock status",
            "stock",
            "inventory",
            "quantity",
        ),
        "price": (
            *("price", "price (tax incl.)", "price tax included", "price tax excluded"),
            *("unit price", "regular price", "retail price", "list price"),
        ),
        "sale_price": ("sale price", "special price"),
        "image": (
            "image",
            "image url",
            "image link",
            "image src",
            "images",
            "thumbnail",
            "image urls (x,y,z...)",
        ),
        "description": ("description", "product description", "long description", "body"),
        "summary": ("short description", "summary"),
        "added": ("added", "added at", "date added", "created at", "date created", "published at"),
    },
    needs=(("sku", "product"),),
)

CATALOG_SOURCES = (
    SHOPIFY,
    MAGENTO,
    replace(MAGENTO, marks=("configurable_variations",)),
    BIGCOMMERCE,
    replace(BIGCOMMERCE, marks=("Item", "Inventory Tracking", "Is Visible")),
    ETSY,
    MERCHANT,
    PLAIN,
)
