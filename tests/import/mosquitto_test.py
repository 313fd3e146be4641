"""`import mosquitto`: links, reports and refusals."""

import subprocess

from program_case import SAMPLES, ProgramTest

BRIDGE = "connection up\naddress hub.example.com\ntopic a/# out 1\n"


class MosquittoTest(ProgramTest):
    def links(self, text):
        return self.imported("mosquitto", text)["links"]

    def test_sample_with_its_copied_folder(self):
        self.assertEqual(self.links(SAMPLES / "mosquitto.conf"), {
            "local": {"url": "mqtt://127.0.0.1:1884"},
            "office": {"url": "mqtt://a.example.com:1883,b.example.com:8883", "version": 5, "keep_alive": "30s",
                       "username": "plant 7", "password": "${OFFICE_PASSWORD}"},
            "cloud": {"url": "mqtts://cloud.example.com:8883", "version": "3.1.1", "client_id": "plant-7",
                      "bridge_mode": False}})
        self.assertEqual(self.deliveries("office", "there/jobs/7"), [("local", "here/jobs/7")])
        self.assertEqual(self.deliveries("local", "cloud/up/t"), [("cloud", "up/t")])
        self.assert_reported("mosquitto.conf:18", "`start_type` has no equivalent")
        self.assert_reported("cloud.conf:6", "`cleansession true`")
        self.assertNotIn("two words", self.output.stdout + self.output.stderr)

    def test_a_template_slot_in_a_topic_is_reported(self):
        for slot in ("$SITE", "$site_id", "${SITE}", "$(site)", "<site>", "{site}", "%SITE%", "@SITE@", "__SITE__"):
            with self.subTest(slot):
                self.imported("mosquitto", BRIDGE + f'topic up/# out 1 "" sites/{slot}/\n')
                self.assert_reported("input:4", "template placeholders")
        real = ("$SYS/broker/#", "$aws/things/t/shadow/#", "$iothub/twin/GET/?$rid=1", "homie/+/$state", "a%2Fb%2Fc",
                "mail/ann@example.com", "price/5$")
        self.imported("mosquitto", BRIDGE + "".join(f"topic {topic} in 1\n" for topic in real))
        self.assertNotIn("template", self.output.stderr)

    def test_standard_input_and_windows_files(self):
        plain = self.accept(self.call("import", "mosquitto", "-", stdin=BRIDGE).stdout)
        for encoding in ("utf-8-sig", "utf-16", "cp1252"):
            text = "# Grüße\n" + BRIDGE.replace(" ", " \t")
            self.assertEqual(self.imported("mosquitto", text.replace("\n", "\r\n").encode(encoding)), plain)

    def test_included_files_load_in_mosquittos_order(self):
        for name in ("B", "a", "0", "A"):
            self.write(f"conf.d/{name}.conf", BRIDGE.replace("up", f"n{name}") + "include_dir conf.d\n")
        self.write("conf.d/old.conf.bak", BRIDGE)
        links = self.links(f"include_dir {self.folder}/conf.d\ninclude_dir {self.folder}/gone\n")
        self.assertEqual(list(links), ["local", "n0", "nA", "na", "nB"])
        self.assert_reported("a.conf:4", "only in the main file")
        self.assert_reported("input:2", "cannot read the folder")

    def test_names_are_kept_where_they_can_be(self):
        names = ["a/b", "a-b", "up", "up", "local", "bus", "true", "7", "桥", "a_b"]
        links = self.links("".join(BRIDGE.replace("up", name) + "username u\npassword p\n" for name in names))
        self.assertEqual(list(links), ["local-broker", "a-b-2", "a-b", "up", "up-2", "local", "bus-2", "true", "7",
                                       "remote", "a_b"])
        self.assertEqual(len({link.get("password") for link in links.values()}), len(links))
        self.assert_reported("input:16", 'the name "up" is taken')

    def test_local_link_follows_the_easiest_listener(self):
        for lines, url in {
            "": "mqtt://127.0.0.1:1883",
            "port 1900\nbind_address 10.0.0.5\n": "mqtt://10.0.0.5:1900",
            "listener 9001\nprotocol websockets\n": "ws://127.0.0.1:9001",
            "listener 9001\nprotocol websockets\nlistener 0 /run/m.sock\nlistener 1885 ::\n": "mqtt://[::1]:1885",
            "listener 1884\nmount_point t/\nlistener 8883\ncertfile s.pem\n": "mqtts://localhost:8883",
        }.items():
            self.assertEqual(self.links(BRIDGE + lines)["local"]["url"], url)
        self.assert_reported("input:6", "wants a login")

    def test_per_listener_settings_is_reported_as_a_risk_of_loss(self):
        self.imported("mosquitto", "per_listener_settings true\n" + BRIDGE)
        self.assert_reported("input:1", "may discard the messages")
        self.imported("mosquitto", "per_listener_settings false\n" + BRIDGE)
        self.assertNotIn("input:1:", self.output.stderr)

    def test_local_identity_is_that_of_the_first_connection(self):
        first = BRIDGE + "local_clientid me\nlocal_username ann\nlocal_password hush1\n"
        local = self.links(first + BRIDGE.replace("up", "b") + "local_username bob\nlocal_password hush2\n")["local"]
        self.assertEqual([local[key] for key in ("client_id", "username", "password")],
                         ["me", "ann", "${LOCAL_PASSWORD}"])
        self.assert_reported("input:10", "`local_username` is left out")
        self.assertNotIn("hush", self.output.stdout + self.output.stderr)

    def test_link_options(self):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=a", "-keyout", "key",
                        "-out", "ca"], cwd=self.folder, check=True, capture_output=True)
        self.write("my cert", (self.folder / "ca").read_text())
        tls = {"ca": f"{self.folder}/ca", "cert": f"{self.folder}/my cert", "key": f"{self.folder}/key",
               "alpn": "mqtt", "verify_hostname": False}
        for lines, expected in {
            "topic b both 2": {"qos": 2, "driver": None},
            "try_private false": {"bridge_mode": False},
            "try_private true": {"bridge_mode": None},
            "try_private false\nbridge_protocol_version mqttv50": {"bridge_mode": None},
            "notification_topic up/state": {"state_topic": "up/state"},
            "notification_topic up/state\nnotifications false": {"state_topic": None},
            "bridge_protocol_version mqttv31\nkeepalive_interval 1": {"version": "3.1", "keep_alive": "5s"},
            "bridge_protocol_version mqttv50\ncleansession true\ntopic b in 1": {"session_expiry": "1s"},
            "bridge_max_packet_size 4096": {"max_packet_size": 4096},
            "address fe80::1:1884 [::2]:1885 # spare": {"url": "mqtt://[fe80::1]:1884,[::2]:1885"},
            "address h:8883\nbridge_certfile key": {"url": "mqtt://h:8883", "tls": None},
            "address ${HUB}:8883": {"url": "mqtt://${UP_ADDRESS:-unfilled.invalid}"},
            "bridge_cafile ca\nbridge_certfile my cert\nbridge_keyfile key\nbridge_alpn mqtt\nbridge_insecure true":
                {"url": "mqtts://hub.example.com:1883", "tls": tls},
        }.items():
            link = self.links(BRIDGE + lines)["up"]
            self.assertEqual({key: link.get(key) for key in expected}, expected)
        self.assertEqual(self.links(BRIDGE.replace(" out 1", ""))["up"]["qos"], 0)

    def test_what_has_no_equivalent_is_reported_without_secrets(self):
        lines = ["bridge_psk 5ec2e7", "bridge_identity me", "round_robin true", "notifications true",
                 "bridge_outgoing_retain false", "restart_timeout 5 30", "bridge_bind_address 10.0.0.1",
                 "bridge_require_ocsp true", "bridge_tls_version tlsv1.1", "bridge_capath /opt/certs", "bridge_new 1"]
        link = self.links(BRIDGE + "\n".join(lines) + "\nremote_password 5ec2e7\n5ec2e7\n")["up"]
        for number, line in enumerate(lines, start=4):
            self.assert_reported(f"input:{number}", f"`{line.split()[0]}` has no equivalent")
        self.assert_reported("input:15", "a password without a user name")
        self.assert_reported("input:16", "not an option of Mosquitto")
        self.assertTrue(link["url"].startswith("mqtts:"))
        self.assertNotIn("5ec2e7", self.output.stdout + self.output.stderr)

    def test_a_bridge_that_the_gateway_matches_gets_no_warning(self):
        self.links(BRIDGE + "topic b in 1\nremote_clientid dev1\ntry_private true\nnotifications false\n")
        self.assertNotIn("warning:", self.output.stderr)

    def test_a_state_that_local_clients_lose_is_reported(self):
        self.links(BRIDGE + "notification_topic up/state\n")
        self.assert_reported("input:4", "no longer on the local one")
        links = self.links(BRIDGE + "notification_topic up/state\nnotifications_local_only true\n")
        self.assertEqual([link.get("state_topic") for link in links.values()], [None, None])
        self.assert_reported("input:5", "`notifications_local_only` has no equivalent")

    def test_text_stays_text(self):
        for topic in ("${HOME}/$${x}", 'a"b\\n', "*a,}]:&b", "null", "a\u2028b"):
            self.links(f"{BRIDGE}topic {topic} in 1\nusername {topic}\nclientid {topic}")
            self.assertEqual(self.deliveries("up", topic), [("local", topic)])

    def test_connections_to_one_broker(self):
        second = "connection down\naddress hub.example.com\nclientid x\ntopic a/# "
        links = self.links(BRIDGE + "clientid x\n" + second + "in 1")
        self.assertEqual((links["up"]["domain"], links["down"]["domain"]), ("up", "up"))
        self.assert_reported("input:7", "has this client id")
        self.links(BRIDGE + second + "out 1")
        self.assertEqual(self.deliveries("local", "a/1"), [("down", "a/1"), ("up", "a/1")])
        self.links("connection self\naddress localhost\ntopic # out 1 \"\" copy/\n")
        self.assertEqual(self.deliveries("local", "a"), [("self", "copy/a")])

    def test_a_line_that_never_applies_is_reported(self):
        self.links(BRIDGE + 'topic # out 1 "" all/\n')
        self.assertEqual(self.deliveries("local", "a/1"), [("up", "all/a/1")])
        self.assert_reported("input:3", "line 4 already renames")

    def test_refusals(self):
        for line, words in {
            "topic a sideways": "direction", "topic a in 3": "QoS", 'topic "" out 1 a ""': "both prefixes",
            "topic # in 0 a b": "not an MQTT topic filter", "topic a in 0 +/ b/": "wildcard", "topic": "no value",
            "topic a/#/b": "not an MQTT topic filter", "topic a\x1b[2J": "control character",
            "address h:99999": "port", "address mqtt://me:hush@h": "not a host", "remote_pasword hush": "no such",
            "bridge_protocol_version 5": "protocol version", "cleansession maybe": "cannot be",
            "keepalive_interval soon": "cannot be",
        }.items():
            self.assert_refused("mosquitto", BRIDGE + line, 4, words)
            self.assertNotRegex(self.output.stderr, "hush|\x1b")
        self.assert_refused("mosquitto", "topic a\n" + BRIDGE, 1, "before any `connection`")
        self.assert_refused("mosquitto", "\nconnection a\ntopic a\n", 2, "no `address`")
        self.assert_refused("mosquitto", "persistence true\n", 1, "no bridge")

    def test_limits(self):
        self.assert_refused("mosquitto", BRIDGE + "topic b\n" * 5000, 5003, "more than 5000")
        self.assert_refused("mosquitto", BRIDGE * 250, 748, "more than 249")
        self.assertIn("4 MiB", self.call("import", "mosquitto", self.write("big", "#" * 5_000_000), status=1).stderr)
