// Package driver is the executor's state machine. It decides, and never acts:
// it has no client, no clock and no goroutine.
//
// A command puts its work into the journal with [BeginApply], [BeginRelease] or
// [BeginRollback], and gets a [Run]. It then asks [Next] for a [Step], takes it,
// and asks again, until the answer is [Finish] or [Stop]. Because Next looks only
// at the journal, the [Cluster] and the Run's options and timers, a rerun on any
// machine carries on where an earlier run was cut off.
//
// Each pool goes through these states of package journal:
//
//	apply:     Pausing -> Written -> Verified -> Rolling -> Done
//	a hold:    Pausing -> Written -> Held, and at its release -> Verified
//	rollback:  Undoing -> Verified -> Rolling -> Done
//	a part of it, where other changes stay held: Undoing -> Held
//	a failed gate:                   Rolling -> Stopped, and at a rerun -> Pausing
//
// Within Rolling, each wave takes these steps:
//
//  1. [Record] the nodes of the wave, once every node that has moved has passed.
//  2. [Label] them, so that the admission policy lets them through, and [Open] the pool.
//  3. When the operator has taken them, [Pause] the pool and remove the labels.
//     A control-plane pool stays open while the policy holds it.
//  4. Record them as Pending. Wait until they are healthy, soak them, and [RunGate].
//  5. Record them as Passed, or as Failed and stop.
package driver
