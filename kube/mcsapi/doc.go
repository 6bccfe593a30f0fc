// Package mcsapi reaches ServiceExports and ServiceImports, under whichever version a cluster serves.
//
// Of this module it may import kube, kube/informers and kube/writer.
package mcsapi
