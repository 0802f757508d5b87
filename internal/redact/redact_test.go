package redact_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/redact"
)

func TestSecretsInWellKnownFormsAreFoundUnderAnyPath(t *testing.T) {
	const privateKey = "-----BEGIN OPENSSH PRIVATE KEY-----\nbWFkZSB1cA==\n"
	for _, contents := range []string{
		`{"auths":{"registry.example.com":{"auth":"bWFkZTp1cA=="}}}`,
		"{\n  \"auths\": {\n    \"registry.example.com\": {}\n  }\n}",
		`ExecStart=/bin/sh -c "echo {\"auths\":{\"r\":{}}} > /tmp/a"`,
		"echo " + base64.StdEncoding.EncodeToString([]byte(`{"auths":{"r":{"auth":"eDp5"}}}`)) + " | base64 -d",
		"tls.key: " + base64.StdEncoding.EncodeToString([]byte(privateKey)),
		privateKey,
		"HTTPS_PROXY=http://bob:hunter2@proxy.example.com:3128",
		"http_proxy=bob:hunter2@proxy.example.com:3128",
		"core:$6$madeupsalt$madeupmadeupmadeup:19000",
		"password_pbkdf2 root grub.pbkdf2.sha512.10000.AB.CD",
		"1 SHA256 HEX:0123456789ABCDEF",
		"[wifi-security]\npsk=hunter22\n",
		"[802-1x]\nprivate-key-password=hunter2\n",
		"node.session.auth.password = hunter2",
		`{"aadClientSecret": "hunter2"}`,
		"Environment=API_TOKEN=hunter2",
		"podman login --password hunter2 registry.example.com",
		"curl -u bob:hunter2 https://example.com",
		"curl -H 'Authorization: Bearer abc123' https://example.com",
		"oc login sha256~" + strings.Repeat("a", 43),
		"rd.iscsi.password=hunter2",
		"    auth_pass hunter2", "bindpw hunter2", "requirepass \"my own words\"", "ldap_default_authtok = hunter2", "machine a.example.com login bob password hunter2",
		"iscsiadm -m node -o update --name node.session.auth.password --value hunter2", "nmcli con modify a 802-1x.password hunter2",
		"DB_PASSWORD=-hunter2", "AWS_SECRET_ACCESS_KEY=/hunter2+abc", "password=*hunter2", "PASSWORD='$hunter2'", "password: %hunter2", "token=&hunter2",
		"psk=my own words", "password = \"a b c\"", "TOKEN=$A PASSWORD=hunter2",
		"podman login -u bob \\\n  -p hunter2 registry.example.com", "oc login -u bob -p=hunter2", "sshpass -phunter2 ssh a", "ipmitool -U bob -P hunter2 power on",
		"subscription-manager register --activationkey hunter2", "agent --api-key hunter2", "skopeo copy --src-creds=bob:hunter2 a b", "ldapsearch -D cn=a -w hunter2",
		"echo core:hunter2 | chpasswd", "echo -n hunter2 | podman login --password-stdin a",
		"https_proxy=http://bob@corp.example.com:hunter2@proxy.example.com:3128", `http_proxy=http://CORP\bob:hunter2@proxy.example.com`,
	} {
		if !redact.InFile("/etc/example.conf", []byte("# first line\n"+contents)) {
			t.Errorf("not found: %s", contents)
		}
	}
}

func TestOrdinaryConfigurationIsNoSecret(t *testing.T) {
	for _, contents := range []string{
		"server ntp.example.com iburst\nkeyfile /etc/chrony.keys\n",
		"PasswordAuthentication no\n", "passwd: files sss\n", "TOKEN=$(cat /run/token)\n", "password = {{ .Password }}\n",
		"automountServiceAccountToken: false\n", "HTTPS_PROXY=http://proxy.example.com:3128\n",
		"image = \"docker://registry.example.com:5000/pause@sha256:abc\"\n", "global_auth_file = \"/var/lib/kubelet/config.json\"\n",
		"-----BEGIN CERTIFICATE-----\nbWFkZSB1cA==\n", "ssh-ed25519 AAAAmadeup admin@example.com\n", "echo $1 $2\n", "client-key: tls.key\n", `{"auths":{}}`,
		"password requisite pam_pwquality.so\n", "passwd core\n", "# Password policy\n", "token: /var/run/secrets/token\n", "PASSWORD=\"${PASSWORD}\"\n", "password=%s\n",
		"secret: |\n", "password: <yours>\n", "podman login -u bob -p \"$PASSWORD\" a\n", "podman run -p 8080:80 a\n", "mkdir -p /etc/login\n", "podman login --password-stdin a\n",
		"agent --token-file /run/token --key a\n", "echo \"$PASSWORD\" | chpasswd\n", "if [ \"$token\" == \"\" ]; then\n", "ssh://git@example.com:22/a\n", "PASSWORD=\n",
	} {
		if redact.InFile("/etc/example.conf", []byte(contents)) {
			t.Errorf("taken for a secret: %s", contents)
		}
	}
}

func TestSomePathsAreSecretWhateverTheyHold(t *testing.T) {
	for path, want := range map[string]bool{
		"/var/lib/kubelet/config.json": true, "/root/.docker/config.json": true, "/etc/chrony.keys": true,
		"/etc/pki/tls/private/host.key": true, "/etc/ipsec.d/a.secrets": true, "/etc/mco/internal-registry-pull-secret.json": true,
		"/etc/app/config.json": false, "/etc/chrony.conf": false, "": false,
	} {
		if got := redact.InFile(path, []byte("anything")); got != want {
			t.Errorf("%q: %v, want %v", path, got, want)
		}
		if redact.InFile(path, []byte("\n")) {
			t.Errorf("%q: an empty file is no secret", path)
		}
	}
}

func TestAPlaceholderComparesLikeItsSecret(t *testing.T) {
	value, another := []byte("hunter2"), []byte("hunter3")
	standIn := redact.Scrub(value)
	// The digest is that of sha256sum: snapshots outlive releases.
	if want := "#poolform-secret-sha256:f52fbd32b2b3b86ff88ef6c490628285f482af15ddcb29541f94bcf526a3f6c7"; string(standIn) != want || string(redact.Scrub(standIn)) != want {
		t.Errorf("got %s", standIn)
	}
	if !redact.Same(value, standIn) || !redact.Same(standIn, value) || redact.Same(another, standIn) || redact.Same(value, another) {
		t.Error("Same does not see through the stand-in")
	}
	if redacted := redact.Redacted(len(value)); redact.Same(redacted, value) || !redact.IsPlaceholder(redacted) || redact.IsRedacted(standIn) {
		t.Error("a redacted value must equal no real one")
	}
}

func TestAScrubbedSourceStillTellsEncodingsApart(t *testing.T) {
	const plain, encoded = "data:,hunter2", "data:;base64,aHVudGVyMg=="
	for compression, gzipped := range map[string]bool{"": false, "gzip": true} {
		scrubbed := redact.ScrubSource(plain, []byte("hunter2"), gzipped)
		var file ignition.File
		file.Contents.Source, file.Contents.Compression = &scrubbed, &compression
		contents, err := ignition.Contents(file)
		if err != nil || !redact.IsPlaceholder(contents) || !redact.Same(contents, []byte("hunter2")) {
			t.Errorf("decodes to %q, %v", contents, err)
		}
		if !redact.SameSource(scrubbed, plain) || redact.SameSource(scrubbed, encoded) || redact.ScrubSource(scrubbed, contents, gzipped) != scrubbed {
			t.Errorf("%s does not stand for exactly its source", scrubbed)
		}
	}
}

func TestAFileThatOthersMayNotReadIsPrivateUnlessItIsAnExecutableScript(t *testing.T) {
	const script = "#!/bin/sh\ntrue\n"
	for _, c := range []struct {
		mode     *int
		contents string
		want     bool
	}{
		{nil, "a", false}, {new(0o644), "a", false}, {new(0o600), "\n", false}, {new(0o700), script, false},
		{new(0o600), "a", true}, {new(0o640), "a", true}, {new(0o700), "a", true}, {new(0o600), script, true}, {new(600), "a", true},
	} {
		if got := redact.Private(c.mode, []byte(c.contents)); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
