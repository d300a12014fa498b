"""The logs and ID tables that are recognised by their columns. The first that fits is taken."""

import re

from shared import placeholders
from shared.tables.sources import Headerless, Source

NO_VALUE = "|".join(["-*", *map(re.escape, sorted(placeholders.NO_VALUE))])
"""A pattern for what databases and spreadsheets write in an empty cell."""

# The roles `consent` and `opt_out` are left to the options, so that a named column counts besides these.
CONSENTS = {
    "agrees": (
        *("consent", "consented", "has_consent", "consent_given", "consent_status", "user_consent"),
        *("tracking_consent", "gdpr_consent", "opt_in", "opted_in", "einwilligung", "consentement"),
        *("consentimiento", "consenso", "consentimento", "toestemming", "zgoda", "samtycke"),
    )
}
OPT_OUTS = {
    "opted_out_at": ("opted_out_at", "opt_out_at", "opt_out_date", "consent_withdrawn_at"),
    "opted_out": ("opt_out", "opted_out", "is_opted_out", "opt_out_flag", "consent_withdrawn", "widerspruch"),
    "do_not_sell": ("do_not_sell", "do_not_share", "do_not_sell_or_share"),
    "do_not_track": ("do_not_track", "dnt"),
    "privacy_control": ("gpc", "sec_gpc", "global_privacy_control"),
}

_NEEDS = (("person",), ("url", "host", "query", "topic"))

_IDS = (
    *("user_id", "person_id", "panelist_id", "anon_id", "subscriber_id", "member_id", "visitor_id"),
    *("customer_id", "uid", "user", "person", "panelist", "username"),
)
_EMAILS = ("email", "email_address", "user_email", "mail")
_PHONES = ("phone", "phone_number", "telephone", "msisdn")

CLIENTS = ("client", "c-ip", "client_ip", "src_ip", "source_ip", "remote_addr", "ip", "ip_address")
"""Columns of the address that a request came from. It is a person only if the operator says so."""

_PLAIN = {
    "url": ("url", "full_url", "page_url", "request_url", "page_location", "uri"),
    "host": ("host", "hostname", "http_host", "domain", "private_domain", "site", "website", "cs-host"),
    "query": ("query", "search_query", "search_term", "search_terms", "keywords"),
    "topic": ("topic", "query_topic"),
    "time": (
        *("timestamp", "datetime", "event_time", "visited_at", "used_at", "ts", "date", "time"),
        *("event_timestamp", "visit_time", "visit_date", "last_visit_time", "time_usec", "logged_at"),
    ),
    "clock": ("time",),
    **CONSENTS,
    **OPT_OUTS,
}

_ZEEK = {"person": ("id.orig_h",), "time": ("ts",)}
"""Zeek's `uid` is a connection, so the client's address stands for the person."""

LOGS = (
    Source(
        "Squid",
        {"person": ("user",), "url": ("url",), "time": ("epoch",)},
        _NEEDS,
        headerless=Headerless(
            # Up to the peer: in a line that is cut short or has a space too many, the user is someone else.
            r"\d{9,10}(?:\.\d+)?\s+-?\d+\s+\S+\s+\w+/\d+\s+\d+\s+\S+\s+\S+\s+\S+\s+[A-Z_0-9]+/",
            ("epoch", "elapsed", "client", "result", "bytes", "method", "url", "user", "peer", "type"),
        ),
    ),
    Source(
        "Squid, common or combined",
        {"person": ("user",), "url": ("url",), "time": ("local_time",), "zone": ("zone",)},
        _NEEDS,
        headerless=Headerless(
            r'\S+ \S+ \S+ \[\d\d/\w{3}/\d{4}:[\d:]{8} [+-]\d{4}\] "\S+ \S+ HTTP/[\d.]+" ',
            ("client", "ident", "user", "local_time", "zone", "method", "url", "version"),
        ),
    ),
    Source(
        "Cloudflare Gateway",
        {"person": ("Email",), "url": ("URL",), "host": ("HTTPHost",), "time": ("Datetime",)},
        _NEEDS,
        marks=("HTTPHost", "Datetime"),
    ),
    Source(
        "query log",
        {"person": ("AnonID",), "query": ("Query",), "url": ("ClickURL",), "time": ("QueryTime",)},
        _NEEDS,
        marks=("AnonID", "QueryTime"),
        short_rows=True,
        quoted=False,
    ),
    *(
        Source(f"Zeek {name}", _ZEEK | columns, _NEEDS, marks=("ts", "id.orig_h"), quoted=False)
        for name, columns in {
            "HTTP": {"host": ("host",), "url": ("uri",)},
            "TLS": {"host": ("server_name",)},
            "DNS": {"host": ("query",)},
        }.items()
    ),
    Source("plain log", {"person": ("panelist_id", "user_id"), **_PLAIN}, _NEEDS),
    Source(
        "Zscaler",
        {
            "person": ("event.user", "event.login"),
            "office": ("event.location",),
            "url": ("event.url",),
            "host": ("event.hostname", "event.host"),
            "time": ("event.datetime", "event.time", "event.epochtime"),
        },
        _NEEDS,
    ),
    Source(
        "W3C",
        {
            "person": ("cs-username", "cs-user", "x-authenticated-user"),
            "url": ("cs-uri", "cs-url", "c-uri", "cs-uri-stem", "cs-uri-path"),
            "query_string": ("cs-uri-query",),
            "host": ("cs-host", "cs(Host)", "r-host", "r-dns"),
            "time": ("date", "timestamp"),
            "clock": ("time",),
        },
        _NEEDS,
        quoted=False,
    ),
    Source(
        "other log",
        {"person": _IDS + _EMAILS + _PHONES, "office": ("location",), **_PLAIN},
        _NEEDS,
        strict=("person",),
    ),
)

_CONTACTS = {
    "email": (*_EMAILS, "emails", "email_1", "primary_email"),
    "email_2": ("email_2", "secondary_email", "other_email", "alternate_email"),
    "email_3": ("email_3",),
    "work_email": ("work_email",),
    "hashed_email": ("hashed_email", "email_hash", "email_sha256"),
    "phone": (*_PHONES, "phones", "phone_1", "primary_phone"),
    "phone_2": ("phone_2", "secondary_phone", "other_phone", "alternate_phone"),
    "phone_3": ("phone_3",),
    "home_phone": ("home_phone",),
    "work_phone": ("work_phone",),
    "mobile": ("mobile", "mobile_phone", "mobile_number", "cell_phone"),
    "hashed_phone": ("hashed_phone", "phone_hash", "phone_sha256"),
    "contact": ("contact", "identifier"),
}
_TABLE = {**_CONTACTS, **CONSENTS, **OPT_OUTS}

ID_TABLES = (
    Source("ID table", {"person": _IDS, **_TABLE}, (("person",), tuple(_CONTACTS)), strict=("person",)),
    # A bare `id` is often the row's number, so it counts only where nothing else could be the person.
    Source("ID table", {"person": (*_IDS, "id"), **_TABLE}, (("person",), ("email", "phone"))),
)
