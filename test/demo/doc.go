// Package demo is what make demo runs. It is a test, so that CI plays it too.
package demo
