// The Go peer. Usage: peer WORKLOAD THREADS
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sort"
	"strconv"
	"time"
)

func main() {
	threads, _ := strconv.Atoi(os.Args[2])
	runtime.GOMAXPROCS(threads)
	debug.SetGCPercent(800) // Spends memory to collect less often.
	run := map[string]func() int64{"spawn": spawn, "yield": yield, "pingpong": pingpong,
		"queue": queue, "skynet": skynet, "batch": batch, "cancel": cancel}[os.Args[1]]
	if run == nil {
		os.Exit(3)
	}
	var costs []float64
	for i := 0; i < 5; i++ {
		began := time.Now()
		ops := run()
		costs = append(costs, float64(time.Since(began))/float64(ops))
	}
	sort.Float64s(costs)
	fmt.Printf("%.1f\n", costs[2])
}
