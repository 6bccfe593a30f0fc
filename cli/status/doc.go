// Package status fetches a daemon's status, and shows it to a terminal or a browser.
//
// Of this module it may import controller/core, kube and their sub-packages.
package status
