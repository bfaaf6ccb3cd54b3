// The server workloads of ../README.md on goroutines.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

const (
	inputSize = 4096
	idleLimit = 30 * time.Second
	echoPairs = 1000
	echoTrips = 100
	echoSize  = 64
)

func need[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Go would set four keep-alive options on each connection, which no other server here pays for.
func listen() net.Listener {
	config := net.ListenConfig{KeepAlive: -1}
	return need(config.Listen(context.Background(), "tcp", "127.0.0.1:0"))
}

func answer(conn net.Conn, replies []byte, replySize int, once bool) {
	defer conn.Close()
	input := make([]byte, inputSize)
	var recent uint32
	for {
		conn.SetDeadline(time.Now().Add(idleLimit))
		size, err := conn.Read(input)
		if err != nil {
			return
		}
		requests := 0
		for _, b := range input[:size] {
			if recent = recent<<8 | uint32(b); recent == 0x0d0a0d0a {
				requests++
			}
		}
		if requests == 0 {
			continue
		}
		if _, err := conn.Write(replies[:requests*replySize]); err != nil || once {
			return
		}
	}
}

func serve(header string) {
	reply := "HTTP/1.1 200 OK\r\nContent-Length: 13\r\nContent-Type: text/plain\r\n" + header +
		"\r\nHello, World!"
	replies := bytes.Repeat([]byte(reply), inputSize/2)
	listener := listen()
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	for {
		go answer(need(listener.Accept()), replies, len(reply), header != "")
	}
}

func echoServer(conn net.Conn) {
	input := make([]byte, inputSize)
	for {
		size, err := conn.Read(input)
		if err == io.EOF {
			return
		}
		need(conn.Write(input[:need(size, err)]))
	}
}

func echoClient(conn net.Conn) {
	sent, received := make([]byte, echoSize), make([]byte, echoSize)
	for trip := 0; trip < echoTrips; trip++ {
		for i := range sent {
			sent[i] = byte(trip)
		}
		need(conn.Write(sent))
		need(io.ReadFull(conn, received))
		if !bytes.Equal(sent, received) {
			log.Fatalf("trip %d came back changed", trip)
		}
	}
}

func echo() {
	listener := listen()
	var clients, servers [echoPairs]net.Conn
	for i := range clients {
		clients[i] = need(net.Dial("tcp", listener.Addr().String()))
		servers[i] = need(listener.Accept())
	}
	began := time.Now()
	var group sync.WaitGroup
	group.Add(2 * echoPairs)
	run := func(end func(net.Conn), conn net.Conn) { end(conn); conn.Close(); group.Done() }
	for i := range clients {
		go run(echoServer, servers[i])
		go run(echoClient, clients[i])
	}
	group.Wait()
	fmt.Printf("%.1f\n", float64(time.Since(began))/(echoPairs*echoTrips))
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: WORKLOAD THREADS")
	}
	runtime.GOMAXPROCS(need(strconv.Atoi(os.Args[2])))
	switch os.Args[1] {
	case "http":
		serve("")
	case "http-close":
		serve("Connection: close\r\n")
	case "echo":
		echo()
	default:
		log.Fatal("unknown workload ", os.Args[1])
	}
}
