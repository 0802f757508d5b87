package syntax

import (
	"regexp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/poolform/poolform/internal/manifest/decode"
	"github.com/poolform/poolform/internal/schema"
)

// Fleet reads a fleet file. The block is nil if the file did not parse.
func (p *Parser) Fleet(name string) (*Block, hcl.Diagnostics) {
	return p.fileOfValues(name, schema.FleetFile)
}

var startsCluster = regexp.MustCompile(`(?m)^\W*cluster\b`)

// IsFleet reports whether one of the folder's files has cluster blocks and nothing else.
func (f Folder) IsFleet(name string) bool {
	data, err := f.Read(name)
	if err != nil {
		return false
	}
	if text, err := decode.Text(data); err != nil || !startsCluster.Match(text) { // to parse most files only once
		return false
	}
	body, _ := NewParser().File(name, data, schema.FleetFile)
	if body == nil || len(body.Attributes) > 0 {
		return false
	}
	for _, block := range body.Blocks {
		if block.Type != schema.Cluster.Type {
			return false
		}
	}
	return len(body.Blocks) > 0
}

// Keys says where each key stands, if the argument is written as an object.
func (a *Argument) Keys() map[string]hcl.Range {
	keys := map[string]hcl.Range{}
	if object, ok := a.Expr.(*hclsyntax.ObjectConsExpr); ok {
		for _, item := range object.Items {
			if name, ok := plainKey(item.KeyExpr); ok {
				keys[name] = item.KeyExpr.Range()
			}
		}
	}
	return keys
}
