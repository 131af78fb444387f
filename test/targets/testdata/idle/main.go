// Idle stands for a service in a container. It runs until it is told to stop.
package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	println("started version", os.Getenv("VERSION"))
	if os.Getenv("CRASH") != "" {
		os.Exit(3)
	}
	<-stop
	linger, _ := time.ParseDuration(os.Getenv("LINGER"))
	time.Sleep(linger)
}
