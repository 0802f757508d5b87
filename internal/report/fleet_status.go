package report

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// MemberStatus is how one cluster of a fleet stands, or why that is not known.
type MemberStatus struct {
	Name   string
	Stage  *int
	Status Status
	Err    error
}

// FleetStatus gathers a row for each cluster of a fleet. The zero value is ready to use.
type FleetStatus struct {
	rows            []statusRow
	settled, failed int
}

type statusRow struct {
	cells   []cell
	settled bool
}

// Add takes a cluster.
func (f *FleetStatus) Add(m MemberStatus) {
	row := statusRow{cells: []cell{{Clean(m.Name), plain}, stageCell(m.Stage)}}
	if m.Err != nil {
		f.failed++
		row.cells = append(row.cells, cell{"?", dim}, cell{"?", dim}, cell{"?", dim}, cell{"failed: " + firstLine(m.Err), boldRed})
	} else {
		current, concerns := m.Status.Current, m.Status.Concerns()
		status := cell{cmp.Or(strings.Join(concerns, "; "), "settled"), yellow}
		if row.settled = len(concerns) == 0; row.settled {
			f.settled, status.color = f.settled+1, plain
		}
		row.cells = append(row.cells, cell{Clean(current.Cluster.Release), plain},
			cell{strconv.Itoa(len(current.Nodes)), plain}, cell{strconv.Itoa(current.Count(plan.Unchanged)), plain}, status)
	}
	f.rows = append(f.rows, row)
}

// Settled reports whether every cluster is.
func (f *FleetStatus) Settled() bool { return f.settled == len(f.rows) }

// Text prints the table. Of a large fleet it lists only the clusters that need a look.
func (f *FleetStatus) Text(w io.Writer, style Style) error {
	out := &page{Style: style}
	all := style.Full || len(f.rows) <= usualLines
	var rows [][]cell
	for _, row := range f.rows {
		if all || !row.settled {
			rows = append(rows, row.cells)
		}
	}
	if len(rows) < len(f.rows) {
		out.line("  ", words.Count(f.settled, "settled cluster"), " not listed (--full shows them)")
	}
	out.fleetTable([]string{"Cluster", "Stage", "Release", "Nodes", "Updated", "Status"}, rows)
	text := fmt.Sprintf("%d of %d settled", f.settled, len(f.rows))
	if f.failed > 0 {
		text += fmt.Sprintf("; %d could not be read", f.failed)
	}
	out.line(out.paint(bold, "Clusters:"), " ", text, ".")
	return out.writeTo(w)
}
