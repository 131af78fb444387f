// Package packages tests what users install.
package packages
