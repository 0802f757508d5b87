package main

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/internal/confine"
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

// annotated runs a command and then reports the findings that it returns, or the
// mistakes that kept it from making a plan, to the forge.
func annotated(action func(*cli.Context) ([]plan.Finding, error)) cli.ActionFunc {
	return func(c *cli.Context) error {
		findings, err := action(c)
		if !c.IsSet("annotate") {
			return err
		}
		if diagnostics, inInput := errors.AsType[plan.Diagnostics](err); inInput {
			findings = append(findings, report.DiagnosticAnnotations(diagnostics)...)
		}
		for i := range findings {
			findings[i].Source = inRepository(c, findings[i].Source)
		}
		if failure := annotate(c.String("annotate"), findings); failure != nil {
			return failure
		}
		return err
	}
}

// annotationsOf does no work without --annotate.
func annotationsOf(c *cli.Context, p *plan.Plan) []plan.Finding {
	if !c.IsSet("annotate") {
		return nil
	}
	return report.Annotations(p)
}

// inRepository names a file as a forge does, from the top of the repository. A file outside it, such as one of the
// base revision, has no place in the review.
func inRepository(c *cli.Context, source plan.Source) plan.Source {
	if source.File == "" || source.File == "<stdin>" {
		return plan.Source{}
	}
	if !usesManifests(c) && !filepath.IsAbs(source.File) && source.File != c.String("fleet") {
		source.File = filepath.Join(configDir(c), source.File) // lines of HCL are named from its folder
	}
	if _, err := os.Stat(source.File); err != nil {
		return source // a chart's template, or a file in an archive
	}
	input := slices.Concat(c.StringSlice("filename"), c.StringSlice("kustomize"), []string{configDir(c)})[0]
	repository := cmp.Or(confine.WorkTree(input, ""), confine.Folder(".", ""))
	relative, inside := repository.Relative(source.File)
	if !inside {
		return plan.Source{}
	}
	return plan.Source{File: relative, Line: source.Line}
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
