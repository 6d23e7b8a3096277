// Package faulttest holds the real program to its promises while things break around it: no acknowledged write
// is lost or repeated, nothing is served unchecked or unrecorded, and it recovers by itself.
//
// The tests need Linux. They signal only processes that they started, and wait for conditions, never for a time.
package faulttest
