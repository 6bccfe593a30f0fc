// Package registry lets a process register itself, and be found by name, with
// nothing but a Kubernetes API server. A registration is a Lease that its
// owner renews.
//
// Registrants call [Client.Register]. Their users call [Client.Query],
// [Client.GetEndpointAddress] or [Client.Watch]. A program that has its own
// Lease informer gets the same answers from [Decode] and a [Tracker].
//
// No decision depends on a registrant's clock.
//
// The package imports nothing else of this module, so other programs can use it alone.
package registry
