// Package plan holds the plain data that the other packages pass along: what a
// user asks for ([Desired]), what would come of it ([Plan]) and what is worth
// saying about that ([Finding]). It imports none of them.
//
// These types are not a wire format. Reports, saved plans and journals each
// have their own, with a version.
package plan
