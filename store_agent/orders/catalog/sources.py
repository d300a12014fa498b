"""The product exports that are recognised.

A row is a variant (`sku`) of a `product` or of a `parent` row, or a product by itself. `row_id` is what
WooCommerce's `Parent` may point at. `state` and `published` withdraw a whole product; `in_stock` is one
variant's.
"""

from shared.tables.sources import Source

_STOCK = ("available", "availability", "in stock", "stock status", "stock", "inventory", "quantity")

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
        "in_stock": ("Variant Inventory Qty", "Inventory quantity"),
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

CATALOG_SOURCES = (
    SHOPIFY,
    Source(
        "WooCommerce products",
        {
            "parent": ("Parent",),
            "sku": ("SKU",),
            "row_id": ("ID",),
            "title": ("Name",),
            "link": ("Permalink", "External URL"),
            "category": ("Categories",),
            "state": ("Visibility in catalog", "Visibility in catalogue"),
            "published": ("Published",),
            "in_stock": ("In stock?",),
            "price": ("Regular price",),
            "sale_price": ("Sale price",),
            "image": ("Images",),
            "description": ("Description",),
            "summary": ("Short description",),
        },
        marks=("Type", "SKU", "Name", "Parent"),
    ),
    MERCHANT,
    Source(
        "plain catalog",
        {
            "product": ("product id", "item group id", "group id", "handle", "item id"),
            "parent": ("parent id", "parent sku", "parent"),
            "sku": (
                *("sku", "variant sku", "variant id", "stock code"),
                *("item id", "product code", "id", "item"),
            ),
            "title": (
                "title",
                "name",
                "product name",
                "item name",
                "product title",
                "product",
                "description",
            ),
            "link": ("link", "url", "product url", "permalink"),
            "category": ("category", "categories", "product type", "type"),
            "state": ("status", "active"),
            "published": ("published",),
            "in_stock": _STOCK,
            "price": ("price", "unit price", "regular price", "retail price", "list price"),
            "sale_price": ("sale price", "special price"),
            "image": ("image", "image url", "image link", "image src", "images", "thumbnail"),
            "description": ("description", "product description", "long description", "body"),
            "summary": ("short description", "summary"),
            "added": ("added", "added at", "date added", "created at", "date created", "published at"),
        },
        needs=(("sku", "product"),),
    ),
)
