// Package bench measures the whole lifecycle through HTTP, beside a LangGraph baseline.
package bench
