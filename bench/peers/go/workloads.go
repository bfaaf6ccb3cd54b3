// The scheduling workloads of docs/performance.md. Each returns its count of operations.

package main

import (
	"context"
	"log"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

func expect(got, want int64) {
	if got != want {
		log.Fatalf("checksum %d, expected %d", got, want)
	}
}

func start(wg *sync.WaitGroup, fn func()) {
	wg.Add(1)
	go func() { fn(); wg.Done() }()
}

func spawn() int64 {
	var slots [1000]int64
	for round := 0; round < 1000; round++ {
		var wg sync.WaitGroup
		wg.Add(len(slots))
		for i := range slots {
			go func(slot *int64) { *slot++; wg.Done() }(&slots[i])
		}
		wg.Wait()
	}
	for _, slot := range slots {
		expect(slot, 1000)
	}
	return 1_000_000
}

func yield() int64 {
	var wg sync.WaitGroup
	for t := 0; t < 100; t++ {
		start(&wg, func() {
			for i := 0; i < 20_000; i++ {
				runtime.Gosched()
			}
		})
	}
	wg.Wait()
	return 2_000_000
}

func pingpong() int64 {
	const trips = 500_000
	ping, pong := make(chan int64, 1), make(chan int64, 1)
	go func() {
		for v := range ping {
			pong <- v + 1
		}
	}()
	var v int64
	for i := 0; i < trips; i++ {
		ping <- v
		v = <-pong
	}
	close(ping)
	expect(v, trips)
	return trips
}

func queue() int64 {
	const each = 1_000_000
	items := make(chan int64, 1024)
	var wg sync.WaitGroup
	var total int64
	for t := 0; t < 4; t++ {
		start(&wg, func() {
			for i := int64(0); i < each; i++ {
				items <- i
			}
		})
		start(&wg, func() {
			var sum int64
			for i := 0; i < each; i++ {
				sum += <-items
			}
			atomic.AddInt64(&total, sum)
		})
	}
	wg.Wait()
	expect(total, 4*each*(each-1)/2)
	return 4 * each
}

func subtree(first, size int64) (sum int64) {
	if size == 1 {
		return first
	}
	var sums [10]int64
	var wg sync.WaitGroup
	wg.Add(10)
	for i := int64(0); i < 10; i++ {
		go func(i int64) { sums[i] = subtree(first+i*size/10, size/10); wg.Done() }(i)
	}
	wg.Wait()
	for _, s := range sums {
		sum += s
	}
	return sum
}

func skynet() int64 {
	expect(subtree(0, 1_000_000), 499_999_500_000)
	return 1_111_111
}

func batch() int64 {
	const count = 1_000_000
	whole, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	items := make(chan int64, 64)
	var wg sync.WaitGroup
	var total int64
	for t := 0; t < 64; t++ {
		start(&wg, func() {
			var sum int64
			for item := range items {
				limit, release := context.WithTimeout(whole, time.Second)
				runtime.Gosched()
				if limit.Err() == nil {
					sum += item
				}
				release()
			}
			atomic.AddInt64(&total, sum)
		})
	}
	for i := int64(0); i < count; i++ {
		select {
		case items <- i:
		case <-whole.Done():
		}
	}
	close(items)
	wg.Wait()
	expect(total, count*(count-1)/2)
	return count
}

func cancel() int64 {
	const rounds, tasks = 20, 10_000
	for round := 0; round < rounds; round++ {
		scope, stop := context.WithCancel(context.Background())
		var wg sync.WaitGroup
		var asleep, cleaned int64
		for t := 0; t < tasks; t++ {
			start(&wg, func() {
				timer := time.NewTimer(time.Hour)
				atomic.AddInt64(&asleep, 1)
				select {
				case <-timer.C:
				case <-scope.Done():
					timer.Stop()
					atomic.AddInt64(&cleaned, 1)
				}
			})
		}
		for atomic.LoadInt64(&asleep) < tasks {
			runtime.Gosched()
		}
		stop()
		wg.Wait()
		expect(cleaned, tasks)
	}
	return rounds * tasks
}
