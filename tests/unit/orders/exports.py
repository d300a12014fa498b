"""Small exports in each shop system's shape."""

SHOPIFY = """\
Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Notes,\
Cancelled at,Id,Phone
#1001,a@example.com,paid,2025-10-07 09:50:26 +0200,1,Mug,007,"Leave at the door,
thanks",,5001,
#1001,,,2025-10-07 09:50:26 +0200,2,Shirt - M,SH-M,,,,
#1002,,paid,2025-10-08 10:00:00 +0200,1,Cap,CAP,,,5002,
#1002,,,2025-10-08 10:00:00 +0200,1,Sock,7,,,,
#1003,b@example.com,refunded,2025-10-14 11:00:00 +0200,1,Cap,CAP,,,5003,
#1003,,,2025-10-14 11:00:00 +0200,1,Sock,7,,,,
#1004,b@example.com,partially_refunded,2025-10-15 11:00:00 +0200,1,Poster - Large,,,,5004,4.47911E+11
#1005,c@example.com,paid,2025-10-16 11:00:00 +0200,1,Cap,CAP,,2025-10-17 08:00:00 +0200,5005,
#1005,c@example.com,,2025-10-16 11:00:00 +0200,1,Sock,7,,,,
#1006,,paid,2025-10-18 15:00:00 +0200,3,Shirt - L,SH-L,,,5006,+14155552671
"""

WOOCOMMERCE = """\
Order Number,Order Status,Order Date,Customer User ID,Email (Billing),Item #,SKU,Item Name,Quantity
11,wc-completed,2025-01-02 10:00,0,a@example.com,1,A1,Apple,1
12,wc-cancelled,2025-01-13 10:00,4,b@example.com,1,B1,Bread,1
13,Processing,2025-01-14 17:00,0,,1,B1,Bread,2
14,wc-failed,2025-01-15 10:00,5,c@example.com,1,A1,Apple,2
15,On hold,2025-01-15 10:05,5,c@example.com,1,B1,Bread,2
"""

MAGENTO = """\
item_id,order_id,parent_item_id,customer_email,sku,name,qty_ordered,qty_refunded,created_at
1,1,NULL,a@example.com,TEE-M,Tee,1.0000,1.0000,2025-01-20 10:00:00
2,1,1,a@example.com,TEE-M,Tee M,1.0000,0.0000,2025-01-20 10:00:00
3,2,,b@example.com,MUG,Mug,2.0000,0.0000,2025-01-21 10:00:00
4,3,,b@example.com,CAP,Cap,2.0000,1.0000,2025-01-22 10:00:00
"""

TILL = """\
InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID
1,85123A,HEART,6.0,2010-12-01 08:26:00,2.55,17850.0
1,POST,POSTAGE,1.0,2010-12-01 08:26:00,18,17850.0
2,22633,WARMER,6.0,2010-12-14 18:28:00,1.85,13047.0
C3,22633,WARMER,-6.0,2010-12-15 09:41:00,1.85,13047.0
4,22961,JAM SET,24.0,2010-12-16 09:41:00,1.45,
C5,85123A,HEART,-2.0,2010-12-21 08:26:00,2.55,17850
"""


def ga4_event(name, user, transaction, *items):
    event = {"event_name": name, "event_timestamp": 1_700_000_000_000_000}
    event |= {"user_id": user} if user else {}
    listed = [{"item_id": item, "item_name": f"The {item}", "quantity": 1} for item in items]
    return event | {"ecommerce": {"transaction_id": transaction}, "items": listed}


GA4 = [
    ga4_event("view_item", "u1", "(not set)", "V", "W"),
    ga4_event("purchase", None, "T0", "G"),
    *[ga4_event("purchase", "u1", "T1", "007", "B")] * 2,
    ga4_event("refund", "u1", "T1", "B"),
    ga4_event("purchase", "u2", "T2", "C"),
    ga4_event("refund", "u2", "T2"),
]


def bought(orders):
    rows, columns = orders.purchases.nonzero()
    return {*zip(orders.customer_keys[rows].tolist(), orders.item_ids[columns].tolist(), strict=True)}
