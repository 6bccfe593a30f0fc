// Package semaphore turns the configuration file of semaphore-service-mirror into
// flags of svcbridge.
//
// Of this module it imports only kube.
package semaphore
