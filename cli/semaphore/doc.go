// Package semaphore turns the configuration file of semaphore-service-mirror into
// flags of svcbridge.
//
// It imports nothing of this module.
package semaphore
