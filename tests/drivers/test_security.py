"""By default an OPC UA link is encrypted, to the pinned server alone, and no password is shown."""

import logging
import re
import struct
import sys

import pytest
from asyncua import ua

from fluesense.drivers.opcua import certificates
from fluesense.drivers.opcua.security import NOT_PINNED
from fluesense.drivers.opcua.session import NOT_ADMITTED, UNTRUSTED
from tests.drivers.rigs import IDENTITY, OpcUaRig
from tests.gateway.sites import BAD, GOOD, running, simple_site, until
from tests.support import invoke

PASSWORD = "氨水-25%"


def site_of(rig, folder, **keys):
    link = {key: value for key, value in rig.keys().items() if key != "security"}
    return simple_site(folder, link | keys, {"write": rig.write}, tags=rig.tags)


def test_from_no_trust_to_an_encrypted_link_without_a_restart(node_opcua, tmp_path):
    with OpcUaRig(node_opcua, "none", tmp_path) as rig:
        site, pin = site_of(rig, tmp_path), tmp_path / "certificates/server-plc.der"
        rig.put(a=1234.567)
        assert "fluesense trust" in invoke("check", site)
        with running(site) as gateway:
            link, rig.link.traffic = gateway.gateway.engine.links["plc"], []
            until(lambda: link.problem and link.problem.template == NOT_PINNED)
            shown = invoke("trust", site, status=2)  # nobody answers its question
            assert "is it the right server" in invoke("trust", site, "--fingerprint", "00" * 20, status=2)
            assert not pin.exists()

            thumbprint = bytes.fromhex(re.search(r"  SHA-1 +(\w+)", shown)[1]).hex(":")
            assert "does it trust fluesense.der" in invoke("trust", site, "plc", "--fingerprint", thumbprint)
            until(lambda: link.problem.template == UNTRUSTED)
            assert gateway.block().quality == BAD

            def is_good_once_trusted():
                # Again and again: a refusal that is under way files the certificate as rejected once more.
                node_opcua.trust(pin.with_name("fluesense.der").read_bytes())
                return rig.block().quality == GOOD

            until(is_good_once_trusted)
            assert "accepts us" in invoke("trust", site)
    traffic = b"".join(rig.link.traffic)
    assert rig.name("a").encode() not in traffic and struct.pack("<f", 1234.567) not in traffic
    assert sys.platform == "win32" or pin.with_name("fluesense.key").stat().st_mode & 0o077 == 0


def test_another_certificate_is_refused_until_a_person_agrees(asyncua, tmp_path):
    with OpcUaRig(asyncua, "encrypt", tmp_path) as rig:
        site = site_of(rig, tmp_path)
        certificates.save_certificate(IDENTITY.certificate, tmp_path / "certificates/server-plc.der")
        assert "not the pinned one" in invoke("check", site, "--live", status=2)
        assert "NOT the one" in invoke("trust", site, "--yes", status=2)
        invoke(
            "trust", site, "--fingerprint", certificates.fingerprints(asyncua.identity.certificate)["SHA-256"]
        )
        invoke("check", site, "--live")


def test_showing_the_pinned_certificate_without_its_key_is_not_enough(asyncua, tmp_path, monkeypatch):
    with OpcUaRig(asyncua, "encrypt", tmp_path) as rig:
        certificates.save_certificate(IDENTITY.certificate, tmp_path / "certificates/server-plc.der")
        for endpoint in asyncua.server.iserver.endpoints:
            monkeypatch.setattr(endpoint, "ServerCertificate", certificates.der(IDENTITY.certificate))
        assert "not read" in invoke("check", site_of(rig, tmp_path, timeout="500ms"), "--live", status=2)


def test_it_never_falls_back_to_less_security(asyncua, tmp_path, monkeypatch):
    server = asyncua.server.iserver
    with OpcUaRig(asyncua, "encrypt", tmp_path) as rig:
        weaker = [e for e in server.endpoints if e.SecurityMode != ua.MessageSecurityMode.SignAndEncrypt]
        monkeypatch.setattr(server, "endpoints", weaker)
        assert "it offers none (None), sign" in invoke("check", site_of(rig, tmp_path), "--live", status=2)
        invoke("check", site_of(rig, tmp_path, security="sign"), "--live")


@pytest.mark.parametrize("policy", ["Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss"])
def test_a_server_with_only_a_newer_policy(asyncua, tmp_path, monkeypatch, policy):
    server = asyncua.server.iserver
    monkeypatch.setattr(server, "endpoints", [e for e in server.endpoints if policy in e.SecurityPolicyUri])
    with OpcUaRig(asyncua, "encrypt", tmp_path) as rig:
        invoke("check", site_of(rig, tmp_path), "--live")


@pytest.mark.parametrize(("security", "encoding"), [("encrypt", "utf-8-sig"), ("none", "utf-16")])
def test_a_password_is_in_no_log_and_never_open_on_the_wire(node_opcua, tmp_path, caplog, security, encoding):
    caplog.set_level(logging.DEBUG)
    sessions = node_opcua.call("sessions")
    with OpcUaRig(node_opcua, security, tmp_path) as rig:
        site, rig.link.traffic = (
            site_of(rig, tmp_path, security=security, user="gateway", password_file="pw"),
            [],
        )
        shown = invoke("check", site, "--live", status=2)
        assert "password_file cannot be read" in shown
        (tmp_path / "pw").write_bytes(f"{PASSWORD}!\r\n".encode(encoding))
        for _ in range(2):  # it leaves no session behind
            assert "refused the login" in (shown := invoke("check", site, "--live", status=2))
        (tmp_path / "pw").write_bytes(f"{PASSWORD}\r\n".encode(encoding))
        assert "fits its models" in (shown := shown + invoke("check", site, "--live"))
    assert node_opcua.call("sessions") <= sessions
    assert PASSWORD not in shown + caplog.text and PASSWORD.encode() not in b"".join(rig.link.traffic)


def test_a_refused_password_is_not_tried_at_every_scan(node_opcua, tmp_path, monkeypatch):
    monkeypatch.setattr("fluesense.drivers.opcua.security.FIRST_PAUSE_S", 600)
    (tmp_path / "pw").write_text("mistyped")
    logins = node_opcua.call("logins")
    with (
        OpcUaRig(node_opcua, "none", tmp_path) as rig,
        running(site_of(rig, tmp_path, security="none", user="gateway", password_file="pw")) as gateway,
    ):
        link = gateway.gateway.engine.links["plc"]
        until(lambda: link.failures > 5)
        assert link.problem.template == NOT_ADMITTED and node_opcua.call("logins") == logins + 1
        (tmp_path / "pw").write_text(PASSWORD, encoding="gb18030")
        until(lambda: rig.block().quality == GOOD)


def test_a_server_that_wants_the_password_open_does_not_get_it(asyncua, tmp_path, monkeypatch):
    for endpoint in asyncua.server.iserver.endpoints:
        for token in endpoint.UserIdentityTokens:
            monkeypatch.setattr(token, "SecurityPolicyUri", None)
    (tmp_path / "pw").write_text(PASSWORD, encoding="utf-8")
    with OpcUaRig(asyncua, "none", tmp_path) as rig:
        site, rig.link.traffic = (
            site_of(rig, tmp_path, security="none", user="gateway", password_file="pw"),
            [],
        )
        assert "so it is not sent" in invoke("check", site, "--live", status=2)
    assert PASSWORD.encode() not in b"".join(rig.link.traffic)


@pytest.mark.parametrize("keys", [{"password": "s3cret"}, {"opcua": "opc.tcp://me:s3cret@127.0.0.1:1"}])
def test_a_password_in_the_site_file_is_refused_and_not_repeated(tmp_path, keys):
    site = simple_site(tmp_path, {"opcua": "opc.tcp://127.0.0.1:1"} | keys, tags={})
    shown = invoke("check", site, status=2)
    assert "password_file" in shown and "s3cret" not in shown
