// Package quickstart, once imported, spares a module the garbage collections that the AWS SDK sets off as it builds its
// tables before main. They free nothing, and are a third of the start-up.
//
// Go runs this package ahead of the SDK only because it imports nothing. That rules out debug.SetGCPercent.
package quickstart

// Ballast counts as live, so the heap may grow by as much again before a collection. It is never touched, and so takes no memory.
var Ballast = make([]byte, 12<<20)
