// A keep-alive HTTP server with a fixed reply.

package main

import (
	"bytes"
	"log"
	"net"
	"time"
)

var reply = []byte("HTTP/1.1 200 OK\r\nContent-Length: 13\r\nContent-Type: text/plain\r\n\r\nHello, World!")

func answer(conn net.Conn) {
	defer conn.Close()
	in, held, end := make([]byte, 4096), 0, []byte("\r\n\r\n")
	var out []byte
	for {
		conn.SetDeadline(time.Now().Add(30 * time.Second))
		n, err := conn.Read(in[held:])
		if err != nil || n == 0 {
			return
		}
		rest := in[:held+n]
		out = out[:0]
		for at := bytes.Index(rest, end); at >= 0; at = bytes.Index(rest, end) {
			out, rest = append(out, reply...), rest[at+len(end):]
		}
		held = copy(in, rest)
		if _, err := conn.Write(out); err != nil {
			return
		}
	}
}

func serve(port string) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			go answer(conn)
		}
	}
	log.Fatal(err)
}
