"""The address guard and the retry schedule, as functions. Nothing here opens a connection."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_network

import pytest
from pydantic import ValidationError

from app.domain.errors import Invalid
from app.domain.webhooks.addresses import may_connect, require_allowed_host
from app.domain.webhooks.deliveries import Delivery, ReceiverAnswer
from app.domain.webhooks.events import EVENT_TYPES, EVENTS
from app.domain.webhooks.webhooks import NewWebhook

NOW = datetime(2026, 1, 1, tzinfo=UTC)
REFUSED = [
    "127.0.0.1",
    "127.9.9.9",
    "0.0.0.0",
    "0.1.2.3",
    "10.1.2.3",
    "172.16.0.1",
    "192.168.1.1",
    "169.254.169.254",
    "100.64.0.1",
    "100.100.100.200",
    "168.63.129.16",
    "192.0.0.192",
    "192.0.2.1",
    "198.18.0.1",
    "224.0.0.1",
    "240.0.0.1",
    "255.255.255.255",
    "::",
    "::1",
    "fe80::1",
    "fe80::1%eth0",
    "fec0::1",
    "fd00:ec2::254",
    "ff0e::1",
    "2001:db8::1",
    "::ffff:127.0.0.1",
    "::ffff:a9fe:a9fe",
    "::127.0.0.1",
    "::ffff:0:10.0.0.1",
    "64:ff9b::10.0.0.1",
    "64:ff9b:1::808:808",
    "2002:7f00:1::",
    "2001:0:808:808::80ff:fffe",
    "127.1",
    "2130706433",
    "localhost",
]
PUBLIC = ["8.8.8.8", "172.32.0.1", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8"]


def url_of(text):
    return NewWebhook(url=text, events=["goal.finished"]).url


def test_only_public_addresses_pass():
    assert [address for address in REFUSED + PUBLIC if may_connect(address, [])] == PUBLIC


def test_a_listed_network_passes_and_its_neighbours_do_not():
    listed = [ip_network("10.1.0.0/16"), ip_network("fd00:1::/32")]
    assert all(may_connect(a, listed) for a in ("10.1.2.3", "::ffff:10.1.2.3", "fd00:1::5"))
    assert not any(may_connect(a, listed) for a in ("10.2.0.1", "fd00:2::5", "127.0.0.1"))


@pytest.mark.parametrize(
    "host", ["0x7f.1", "2130706433", "0177.0.0.1", "[::ffff:7f00:1]", "LOCALHOST.", "a.localhost"]
)
def test_a_url_that_spells_a_refused_address_is_refused_at_once(host):
    with pytest.raises(Invalid, match="TRIALBOOK_WEBHOOK_NETWORKS"):
        require_allowed_host(url_of(f"http://{host}/"), [])
    require_allowed_host(url_of(f"http://{host}/"), [ip_network("127.0.0.0/8")])


@pytest.mark.parametrize("url", ["", "example.com", "file:///x", "https://me:pw@example.com/"])
def test_a_url_must_be_plain_http(url):
    with pytest.raises(ValidationError):
        url_of(url)


def test_every_event_that_can_be_chosen_has_a_model():
    assert EVENTS.keys() == {*EVENT_TYPES, "webhook.test"}


def test_a_delivery_is_tried_ten_times_over_three_days_and_heeds_retry_after():
    ids = dict.fromkeys(["id", "webhook_id", "event_id", "type"], "x")
    new = Delivery(
        **ids, payload={}, state="pending", attempts=[], next_attempt_at=NOW, created_at=NOW
    )
    delivery, refusal = new, ReceiverAnswer(500, "No.")
    while delivery.next_attempt_at:
        delivery = delivery.after(refusal, delivery.next_attempt_at, may_retry=True)
    assert (delivery.state, len(delivery.attempts)) == ("failed", 10)
    assert timedelta(hours=75) < delivery.attempts[-1].at - NOW < timedelta(hours=84)
    for asked, wait in ((600, 600), (float("inf"), 86400)):
        later = new.after(refusal._replace(retry_after=asked), NOW, may_retry=True)
        assert later.next_attempt_at == NOW + timedelta(seconds=wait)
