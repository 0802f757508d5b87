// Package mco is a model of the Machine Config Operator.
package mco
