import json

import pytest
from typer.testing import CliRunner

from shared.errors import InputError
from store_agent.cli.orders import commands
from store_agent.orders.lines.words import Event, Status, event, status
from store_agent.orders.options import OrderOptions
from store_agent.orders.reading import read_orders
from tests.unit.orders.exports import bought

SALES = {
    "Shopify": "paid;pending;authorized;partially_paid;partially_refunded;unpaid;fulfilled;unfulfilled",
    "WooCommerce": "wc-completed;Processing;On hold;Pending payment;Abgeschlossen;Fertiggestellt;"
    "In Bearbeitung;In Wartestellung;Zahlung ausstehend;Afgerond;In behandeling;In de wacht;"
    "Wachtend op betaling;Terminée;"
    "En cours;Attente paiement;Completado;Procesando;En espera;Pendiente de pago;Concluído;Processando;"
    "Aguardando;Pagamento pendente;Completato;In lavorazione;In sospeso;In attesa di pagamento",
    "Magento": "complete;new;holded;payment_review;pending_payment;pending_paypal;paypal_canceled_reversal;"
    "Zahlungsprüfung;Ausstehende Zahlung;Verarbeitung;Bestellt",
    "PrestaShop": "Payment accepted;Processing in progress;Preparation in progress;On backorder (not paid);"
    "Awaiting bank wire payment;Remote payment accepted;Awaiting Cash On Delivery validation;"
    "Zahlung eingegangen;Bestellung ausgeliefert;Artikel nicht auf Lager (bezahlt);"
    "Warten auf Zahlungseingang von PayPal;Zahlung ausserhalb von PrestaShop eingegangen;Paiement accepté;"
    "En cours de préparation;Expédié;Livré;En attente de réapprovisionnement (non payé);"
    "En attente du paiement par chèque;Paiement à distance accepté;Pago aceptado;Preparación en proceso;"
    "Pago por transferencia bancaria pendiente;Pago a distancia aceptado;En espera de pago contra reembolso;"
    "Pagamento aceito;Preparação em andamento;Aguardando a transferência do pagamento pelo banco;Entregue;"
    "Pagamento accettato;Consegna in corso;In attesa di rifornimento;In attesa di pagamento con assegno;"
    "Wachten op bevestiging (rembours);In attesa verifica contrassegno;Pagamento aceite;Sem stock;"
    "A aguardar pagamento por Multibanco;En espera de validación por contra reembolso.;Esperando el pago;"
    "Aguardando validação de pagamento na entrega;Pedido pendiente por falta de stock (no pagado)",
    "BigCommerce": "Shipped;Partially Shipped;Awaiting Fulfillment;Awaiting Pickup;Awaiting Shipment;"
    "Manual Verification Required",
    "Etsy": "Paid;Completed;Open;Payment Processing",
    "others": "Delivered;Out for delivery;In Transit;SUCCESS;OK;Ready to ship;Shipped - Delivered to Buyer;"
    "Refund denied;Sold;invoiced;Pre-order;Back ordered",
}
NO_SALES = {
    Status.FAILED: "Payment error;Fehler bei der Bezahlung;Erreur de paiement;Error en el pago;Betalingsfout;"
    "Erro no pagamento;Errore di pagamento;Malsucedido;Mislukt;Incomplete;Declined;checkout-draft;expired;"
    "Suspected Fraud;Non riuscito;Unsuccessful",
    Status.CANCELLED: "voided;canceled;Bestellung storniert;Commande annulée;Annullato;unavailable",
    Status.REFUNDED: "Refund;Reembolso;Zahlung erstattet;fully refunded;paypal_reversed;Disputed;Estornado",
    Status.UNKNOWN: "Sent to collections;Not completed;No;Lost;3;Gold;de;Nicht abgeschlossen",
}
EVENTS = {
    Event.PURCHASE: "purchase;transaction;buy;Ordered Product;Placed Order;"
    "Order Completed;checkout_completed;Kauf",
    Event.REFUND: "refund;Return;Refunded Order;Cancelled Order;order_cancelled;Credit note;Gutschrift",
    Event.OTHER: "view;addtocart;pv;fav;Viewed Product;Started Checkout;Fulfilled Order;Active on Site;"
    "Opened Email;add_payment_info;view_return_policy;purchase_failed;remove_from_cart",
    Event.UNKNOWN: "4;gift_card_redeemed;email purchase;subscription cancelled",
}


@pytest.mark.parametrize("platform", SALES)
def test_the_ordinary_words_for_a_sale_are_known(platform):
    assert [
        word for word in SALES[platform].split(";") if status(word) not in (Status.PAID, Status.PENDING)
    ] == []


def test_the_words_for_no_sale_and_for_events():
    for read, meanings in ((status, NO_SALES), (event, EVENTS)):
        wanted = {word: meaning for meaning, words in meanings.items() for word in words.split(";")}
        assert {word: read(word) for word in wanted} == wanted


@pytest.mark.parametrize("column", ["Status", "event", "behavior_type", "payment_status"])
def test_unknown_words_are_asked_about_and_can_be_explained(save, column):
    path = save(f"user,sku,{column}\na,x,zork\na,y,Frob-2\na,z,ann@example.com\n")
    with pytest.raises(
        InputError, match=rf"'{column}'.*'zork' \(1\).*--purchase-words.*--skip-words"
    ) as caught:
        read_orders(path)
    assert "ann@" not in str(caught.value)
    explained = OrderOptions(purchase_words="ZORK", skip_words="frob 2, ann@example.com")
    assert bought(read_orders(path, explained)) == {("a", "x")}
    assert len(bought(read_orders(path, OrderOptions(ignore_columns=column)))) == 3


def test_a_trace_of_unknown_words_is_skipped_and_listed(save):
    path = str(save("user,sku,status\n" + "a,x,paid\n" * 200 + "a,y,zork\na,z,voided\n"))
    found = json.loads(CliRunner().invoke(commands, [path, "--json"]).stdout)
    assert (found["purchases"], found["skipped"]) == (1, {"cancelled": 1, "unknown word": 1})
    assert {word["word"]: (word["rows"], word["meaning"]) for word in found["exports"][0]["words"]} == {
        "paid": (200, "purchase"),
        "zork": (1, "unknown"),
        "voided": (1, "cancelled"),
    }
    assert "status: 1 'voided' -> cancelled" in CliRunner().invoke(commands, [path]).stdout


def test_a_log_without_a_known_purchase_names_the_option(save):
    path = save("user,sku,step\na,x,view\na,y,checkout\n")
    with pytest.raises(InputError, match="--purchase-words"):
        read_orders(path, OrderOptions(event_column="step"))
    assert bought(read_orders(path, OrderOptions(event_column="step", purchase_words="checkout"))) == {
        ("a", "y")
    }


def test_closed_means_refunded_only_in_magento(save):
    rows = "a,x,1,complete\na,y,1,closed\n"
    assert bought(read_orders(save(f"customer_email,sku,qty_ordered,status\n{rows}"))) == {("a", "x")}
    assert len(bought(read_orders(save("user,sku,status\na,x,open\na,y,closed\n")))) == 2
    with pytest.raises(InputError, match="'closed'"):
        read_orders(save(f"user,sku,qty,status\n{rows}"))
