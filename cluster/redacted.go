package cluster

import (
	"bytes"
	"encoding/base64"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/redact"
)

// redactedKey marks what MCO's mco-sanitize leaves of a value: {_REDACTED: "...", length: 42}.
const redactedKey = "_REDACTED"

// replaceRedacted puts placeholders of the right type where a must-gather has left
// values out, so that the object decodes, and reports whether there were any.
func replaceRedacted(kind *kube.KindInfo, raw []byte) ([]byte, bool, error) {
	if !bytes.Contains(raw, []byte(redactedKey+`"`)) {
		return raw, false, nil
	}
	root, err := jsonobj.Decode(raw)
	if err != nil {
		return nil, false, err
	}
	found := false
	placeholder := func(value any) ([]byte, bool) {
		marker, _ := value.(jsonobj.Map)
		if _, redacted := marker[redactedKey]; !redacted {
			return nil, false
		}
		length, _ := marker["length"].(int64) // an unknown length is 0
		found = true
		return redact.Redacted(int(length)), true
	}
	for _, file := range children(jsonobj.MapAt(root, "spec", "config", "storage"), "files") {
		if contents, redacted := placeholder(file["contents"]); redacted {
			file["contents"] = jsonobj.Map{"source": ignition.DataURL(contents)}
		} else if contents, redacted := placeholder(jsonobj.MapAt(file, "contents")["source"]); redacted {
			file["contents"] = jsonobj.Map{"source": ignition.DataURL(contents)}
		}
	}
	rewrite("", root, func(_ string, value any) any {
		contents, redacted := placeholder(value)
		switch {
		case !redacted:
			return value
		case kind == kube.ControllerConfigs.KindInfo: // those fields are bytes
			return base64.StdEncoding.EncodeToString(contents)
		}
		return string(contents)
	})
	return jsonobj.Encode(root), found, nil
}
