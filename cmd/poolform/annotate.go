package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/internal/report"
	"github.com/poolform/poolform/plan"
)

// codeQualityFile is the name that GitLab's own templates use.
const codeQualityFile = "gl-code-quality-report.json"

func annotationFlags() []cli.Flag {
	return []cli.Flag{&cli.StringFlag{
		Name:  "annotate",
		Usage: "also put findings on their lines for `FORGE`: github (workflow commands on stderr) or gitlab (" + codeQualityFile + ")",
		Action: func(c *cli.Context, forge string) error {
			if forge != "github" && forge != "gitlab" {
				return usageErrorf(c, "--annotate takes github or gitlab, not %q.", forge)
			}
			return nil
		},
	}}
}

// annotated runs a command and then reports its plan's findings, or the
// mistakes that kept it from making one, to the forge.
func annotated(action func(*cli.Context) (*plan.Plan, error)) cli.ActionFunc {
	return func(c *cli.Context) error {
		result, err := action(c)
		if !c.IsSet("annotate") {
			return err
		}
		diagnostics, _ := errors.AsType[plan.Diagnostics](err)
		findings := report.DiagnosticAnnotations(diagnostics)
		if result != nil {
			findings = report.Annotations(result)
		}
		for i := range findings {
			// Lines of HCL are named from its folder, and a forge wants them from the working one.
			if file := &findings[i].Source.File; *file != "" && !usesManifests(c) && !filepath.IsAbs(*file) {
				*file = filepath.Join(configDir(c), *file)
			}
		}
		if failure := annotate(c.String("annotate"), findings); failure != nil {
			return failure
		}
		return err
	}
}

func annotate(forge string, findings []plan.Finding) error {
	if forge == "github" {
		return report.GitHub(os.Stderr, findings)
	}
	var text bytes.Buffer
	if err := report.GitLab(&text, findings); err != nil {
		return err
	}
	return os.WriteFile(codeQualityFile, text.Bytes(), 0o644)
}
