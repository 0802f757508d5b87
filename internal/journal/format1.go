package journal

import "github.com/poolform/poolform/internal/kube"

// format1 is a journal as format 1 stored it, whole in the Secrets. Its flags map onto the present states.
type format1 struct {
	Operation  Operation `json:"operation"`
	Unfinished bool      `json:"unfinished"`
	Applies    []Apply   `json:"applies"`
	Pools      map[string]struct {
		Held       bool      `json:"held"`
		StayPaused bool      `json:"stay_paused"`
		Approved   *Approval `json:"approved"`
	} `json:"pools"`
	Nodes     map[string]Node   `json:"nodes"`
	Unsettled map[string]string `json:"unsettled"`
	Sensitive []string          `json:"sensitive"`
	Allow     []string          `json:"allow"`
}

func (old format1) migrate() *Journal {
	j := New()
	j.Operation, j.Contents = old.Operation, Contents{Applies: old.Applies, Sensitive: old.Sensitive, Allow: old.Allow}
	for name, node := range old.Nodes {
		j.Nodes[name] = node // with no Sent, so that those that have moved go through the gates again
	}
	for operator := range old.Unsettled {
		if j.Behind == nil {
			j.Behind = map[string]string{}
		}
		j.Behind[operator] = BehindWithAnything // format 1 kept a sentence
	}
	if old.Unfinished {
		j.Stage = StageRollOut
	}
	unverified := PoolsBefore(j.Unverified())
	for name, was := range old.Pools {
		pool := Pool{State: Verified, Goal: RollOut, Hold: was.Held, Operation: old.Operation, Approved: was.Approved}
		if was.StayPaused {
			pool.Goal = StayPaused
		}
		switch _, written := unverified[name]; {
		case old.Unfinished && old.Operation == RollingBack:
			pool.State = Undoing
		case written:
			pool.State = Pausing
		case was.Held && (!old.Unfinished || old.Operation == Applying):
			pool.State = Held
		}
		j.Pools[name] = pool
	}
	for _, apply := range j.Applies {
		for name, before := range apply.Before {
			if before.Pause != kube.PausedByHold && before.Pause != kube.PausedByApply {
				continue
			}
			entry := j.Pools[name]
			if entry.State, entry.Hold = Verified, before.Pause == kube.PausedByHold; entry.Hold {
				entry.State = Held
			}
			before.Entry = &entry
			apply.Before[name] = before
		}
	}
	return j
}
