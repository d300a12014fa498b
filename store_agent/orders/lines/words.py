"""The words for an order's status and for a kind of event.

They cover Shopify, WooCommerce, Magento, PrestaShop, BigCommerce, Etsy, Klaviyo and Google Analytics. Lists
run through English, German, Dutch, French, Spanish, Portuguese and Italian, as `words_of` spells them.
"""

import re
from enum import IntEnum

from shared.placeholders import is_blank
from shared.tables.dates import is_date, is_time
from store_agent.orders.values import NO, YES, is_set, words_of


class Status(IntEnum):
    """What a status means. An order passes through them in this order, so the highest is the latest."""

    NONE = 0
    PENDING = 1
    FAILED = 2
    UNKNOWN = 3
    PAID = 4
    SKIPPED = 5
    """The operator said that the word means no sale."""
    CANCELLED = 6
    RETURNED = 7
    REFUNDED = 8


class Event(IntEnum):
    """What kind of event a row records."""

    PURCHASE = 0
    REFUND = 1
    OTHER = 2
    UNKNOWN = 3


REFUND = r"refund|charge ?back|erstatt|terugbeta|rembours|reembols|estorn|rimbors"
RETURN = r"return(?!ing)|retour|rucksend|ruckgabe|devol|devuel|\b(?:reso|rma)\b"
CANCEL = r"cancel|\bvoid|storn|annul|anula"
_UNDOING = f"{REFUND}|{RETURN}|{CANCEL}"
_NOT = r"\b(?:no|not|non|nicht|keine?|niet|geen|pas|sans|sin|nao|sem|nessun)"

# Words that only speak of undoing a sale: it was partial, refused, or merely asked for.
_STANDS = re.compile(
    rf"par[tcz]ia|partly|partiel|\bteil|deels|gedeeltelijk|cancell?ed reversal"
    rf"|{_NOT} (?:ruck|ge)?(?:{_UNDOING})"
    rf"|(?:{REFUND}|{RETURN}|request)\w* (?:denied|declined|rejected|failed|cancell?ed|pending|request)"
    rf"|(?:awaiting|pending) (?:{REFUND}|{RETURN})|cancel\w* request"
)
_VOID = {
    Status.REFUNDED: rf"{REFUND}|\b(?:reversed|disputed)",
    Status.RETURNED: rf"{RETURN}|\b(?:restocked|zuruckges(?:endet|chickt)|restituit|rto\b)",
    Status.CANCELLED: rf"{CANCEL}|\b(?:trash|deleted|removed|unavailable|abgebrochen|papierkorb|corbeille)",
    Status.FAILED: r"\b(?:fail|error|expired|declined|denied|rejected|refused|draft|abandon|fraud|incomplete"
    r"|unsuccessful|quot(?:e|ation)|cart\b|test\b"
    r"|fehl(?:er|geschlagen)|abgelehnt|abgelaufen|entwurf|betrug"
    r"|mislukt|gefaald|(?:betalings?)?fout|geweigerd|afgewezen|verlopen|concept"
    r"|echouee?\b|echec|erreur|refusee?\b|expiree?\b|brouillon"
    r"|fallid|fallo|rechazad|denegad|caducad|expirad|borrador"
    r"|falh|mal ?sucedid|erro\b|recusad|rejeitad|negad|rascunho"
    r"|fallit|non riuscit|rifiutat|scadut|bozza|frode)",
}
# Any other status is known only if every one of its words is, so that 'sent to collections' is asked about.
_NOT_YET = re.compile(
    rf"{_NOT} (?:yet )?(?:paid|shipped|fulfilled|delivered|bezahlt|versandt|auf lager|betaald|op voorraad"
    r"|payee?|pagad[oa]|pago|pagato)\b|\b(?:falta de|sin|sem|out of) stock"
)
_PENDING = re.compile(
    r"pending|hold(?:ed)?|authori[sz](?:ed|ation)|(?:a|)waiting|unpaid|new|open|due"
    r"|back|(?:back|pre)order(?:ed)?|pre|unfulfilled|unshipped|scheduled|review|verification"
    r"|created|placed|submitted"
    r"|cod|delayed|started|overdue"
    r"|ausstehende?|wartestellung|warte(?:nd?|t)|offen|neu|unbezahlt|autorisiert"
    r"|zahlungsprufung|zuruckgestellt"
    r"|wacht(?:end?)?|afwachting|nieuw|openstaand|nabestelling|onbetaald"
    r"|attente|nouvelle|autorisation|impayee?|pendiente|espera(?:ndo)?|nuev[oa]|autorizad[oa]"
    r"|aguarda(?:ndo|r)?|pendente|nov[oa]|atraso|analise|attesa|sospeso|nuovo|autorizzat[oa]"
)
_PAID = re.compile(
    r"paid|completed?|process(?:ing|ed)?|progress|ship(?:ped|ping)?|deliver(?:ed|ing)|fulfill?ed|d[ie]spatched"
    r"|success(?:ful)?|succeeded|accepted|approved|confirmed|captured|settled|charged|invoiced"
    r"|billed|closed|done"
    r"|ok|sent|received|transit|out|ready|picked|picking|packed|packing|collected"
    r"|prepar(?:ation|ing)|sold|sales?"
    r"|purchased?|bought|ordered|finished|archived|active|valid(?:ated)?|posted|booked|cleared|exchanged"
    r"|pick|packaged|resolved|exchange|d[ie]spatch|arrived|finali[sz]ed|released|kept"
    r"|bezahlt|abgeschlossen|fertiggestellt|bearbeitung|versandt|versendet|verschickt|(?:aus)?geliefert"
    r"|zugestellt|eingegangen|erhalten|akzeptiert|bestatigt|erledigt|erfolgreich|vollstandig"
    r"|komplett|verarbeitung|bearbeitet|bestellt"
    r"|betaald|afgerond|voltooid|behandeling|verzonden|(?:af)?geleverd|bezorgd|aanvaard"
    r"|geaccepteerd|ontvangen"
    r"|bevestigd|voorbereid(?:ing)?|verwerk(?:t|ing)|compleet"
    r"|(?:paye|termine|expedie|livre|accepte|confirme|valide|traite|facture)e?|cours|traitement"
    r"|(?:pagad|completad|complet|enviad|entregad|aceptad|aprobad|confirmad|finalizad|procesad|facturad)[oa]"
    r"|procesando|proceso|preparacion|curso|camino"
    r"|pago|(?:concluid|aceite?|aprovad|faturad|processad)[oa]?|entregue|processa(?:ndo|mento)"
    r"|preparacao"
    r"|andamento|(?:pagat|completat|spedit|consegnat|accettat|confermat|evas|conclus)[oa]"
    r"|lavorazione|elaborazione|preparazione|corso"
)
_FILLER = re.compile(
    r"\w{1,2}|orders?|payment|fully|for|the|cash|che(?:ck|que)|bank|wire|transfer|pay|pal"
    r"|paypal|remote(?:ly)?"
    r"|delivery|shipment|fulfill?ment|pickup|buyer|customer|validation|confirmation|manual|required|merchant"
    r"|prestashop|presta|shop"
    r"|(?:be)?zahlung|zahlungseingang|scheckzahlung|bestellung|artikel|auf|von|ausserhalb|nachnahme"
    r"|uberweisung|wird"
    r"|betaling|bestelling|wordt|bankoverschrijving|afstand|voorraad|bevestiging|momenteel"
    r"|commande|paiement|par|virement|bancaire|distance|livraison|reapprovisionnement"
    r"|pedido|por|mediante|trans?ferencia|bancari[ao]|(?:di|a)stancia|remoto|contra|entrega|validacion"
    r"|validacao|confirmacao|multibanco|levantamento|loja|verifica|contrassegno"
    r"|pagamento|pelo|banco|encomenda|ordine|con|assegno|bonifico|rifornimento|consegna"
)
_CASH_ON_DELIVERY = re.compile(
    r"contra ?r?eembolso|contre remboursement|onder rembours|(?<=bevestiging )rembours"
)
_GRANTED = re.compile(r"approved|accepted|completed?|received|processed|issued|succe\w+|full|closed")
_FLAGS = {
    Status.REFUNDED: f"{REFUND}|disputed",
    Status.RETURNED: RETURN,
    Status.CANCELLED: f"{CANCEL}|deleted",
    Status.FAILED: r"\b(?:test|fraud|fraudulent|failed|declined|abandoned)\b",
    Status.PAID: r"\b(?:paid|purchased?|bought|ordered|completed?|success(?:ful)?|converted|bezahlt)\b"
    r"|^is book(?:ed|ing)$|^(?:is )?(?:valid|captured|kept)$",
}

PRESTASHOP_STATES = dict.fromkeys(map(str, range(1, 14)), Status.PAID)
PRESTASHOP_STATES |= {"6": Status.CANCELLED, "7": Status.REFUNDED, "8": Status.FAILED}
"""The numbers of the states that PrestaShop installs. Modules add others."""

_SALE = r"(?:order|checkout|purchase|payment|transaction)"
_THING = r"(?:ecommerce|in app|order|product|item|sales?|full|payment)"
_EVENTS = {
    Event.PURCHASE: rf"^(?:(?:{_THING} )?(?:purchased?|bought|buy|sales?|sold|transaction|pay(?:ment)?|paid"
    r"|invoice|order(?:ed|s)?)(?: product| item)?"
    rf"|{_SALE} (?:completed?|placed|created|confirmed|paid|succe\w+)|(?:placed?|completed?) {_SALE}"
    r"|(?:ver)?kauf|gekauft|bestell(?:ung|ing)|rechnung|(?:aan|ver)koop|factuur|achat|commande|vente|facture"
    r"|compra|pedido|ven[td]a|fac?tura|acquisto|ordine|vendita|fattura)$",
    Event.REFUND: rf"^(?:(?:{_THING} )?\w*(?:{_UNDOING})\w*(?: {_THING}| completed?| issued)?"
    r"|credit(?: note| memo)?|gutschrift|creditnota|avoir|nota di credito)$",
    Event.UNKNOWN: r"purchas\w*$",
    Event.OTHER: r"view|click|cart|basket|wish|\b(?:pv|fav|like|add|remove|search|scroll|visit|session|brows"
    r"|impression|detail|checkout|engagement|active|log ?(?:in|out)|sign ?(?:in|up)|regist|share|rat(?:e|ing)"
    r"|select|open|bounce|email|sms|(?:un)?subscribe|form|fulfill|shipment|deliver|fail|abandon|modified"
    r"|fee|transfer|adjustment|payout|quote|ansicht|angesehen|klick|warenkorb|bekeken|winkelwagen|vue|panier"
    r"|clic|vist[ao]|visualiza|carrito|carrinho|carrello)",
}


def status(text: str, column: str = "") -> Status:
    """What a status means. Under a name such as 'Returned' or 'Cancelled at', a yes or a date means that."""
    if is_blank(text):
        return Status.NONE
    words, flagged = _CASH_ON_DELIVERY.sub("cod", words_of(text)), flag(column)
    undoes = flagged not in (Status.PAID, Status.UNKNOWN)
    if words in YES:
        return flagged
    if words in NO or not is_set(text) or (is_date(text) and not is_time(text)):
        return {Status.PAID: Status.FAILED, Status.UNKNOWN: Status.UNKNOWN}.get(flagged, Status.PAID)
    if _STANDS.search(words):
        return Status.PAID
    if undoes and (re.search(r"\d|reason", f"{words} {words_of(column)}") or _GRANTED.fullmatch(words)):
        return flagged
    found = next((void for void, pattern in _VOID.items() if re.search(pattern, words)), None) or _sale(words)
    if undoes and found in (Status.FAILED, Status.CANCELLED) and flagged != found:
        return Status.PAID  # it is the return that was refused or cancelled
    return found


def flag(column: str) -> Status:
    """What a yes means under a column of this name."""
    name = words_of(column)
    return next((found for found, pattern in _FLAGS.items() if re.search(pattern, name)), Status.UNKNOWN)


def event(text: str) -> Event:
    """What kind of event a word names. An empty cell is a purchase."""
    if is_blank(text):
        return Event.PURCHASE
    words = words_of(text)
    return next((kind for kind, pattern in _EVENTS.items() if re.search(pattern, words)), Event.UNKNOWN)


def _sale(words: str) -> Status:
    said = [
        w for w in _NOT_YET.sub("pending", words).split() if w in ("no", "ok") or not _FILLER.fullmatch(w)
    ]
    if not said or not all(_PENDING.fullmatch(word) or _PAID.fullmatch(word) for word in said):
        return Status.UNKNOWN
    return Status.PENDING if any(map(_PENDING.fullmatch, said)) else Status.PAID
