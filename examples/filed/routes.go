package main

import (
	"errors"
	"io/fs"
	"log"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

const (
	tokenHeader  = "Fencing-Token"
	maxFileBytes = 1 << 30
)

var (
	validName = regexp.MustCompile(`^\w[\w.-]{0,199}$`)

	errName     = errors.New("a name has up to 200 letters, digits, '_', '.' and '-', and starts with neither of the last two")
	errToken    = errors.New("give the lock's token, a number above zero, in the header " + tokenHeader)
	errTooLarge = errors.New("a file may have up to 1 GiB")
)

func routes(s *store) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("PUT /{name...}", handler(func(w http.ResponseWriter, r *http.Request, name string, token uint64) error {
		if r.ContentLength > maxFileBytes {
			return errTooLarge
		}
		return s.write(name, token, http.MaxBytesReader(w, r.Body, maxFileBytes))
	}))
	mux.Handle("GET /{name...}", handler(func(w http.ResponseWriter, r *http.Request, name string, token uint64) error {
		f, err := s.open(name, token)
		if err != nil {
			return err
		}
		defer f.Close()
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		http.ServeContent(w, r, name, time.Time{}, f)
		return nil
	}))
	return mux
}

// handler serves a request with a valid name and token. Only a read may have the token zero, for none.
type handler func(w http.ResponseWriter, r *http.Request, name string, token uint64) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	token, err := strconv.ParseUint(r.Header.Get(tokenHeader), 10, 64)
	switch needed := r.Method == http.MethodPut || r.Header[tokenHeader] != nil; {
	case !validName.MatchString(name):
		err = errName
	case needed && (err != nil || token == 0):
		err = errToken
	default:
		err = h(w, r, name, token)
	}
	switch {
	case err == nil:
	case errors.Is(err, errStale):
		http.Error(w, err.Error(), http.StatusConflict)
	case errors.Is(err, errName), errors.Is(err, errToken):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, errTooLarge), errors.As(err, new(*http.MaxBytesError)):
		http.Error(w, errTooLarge.Error(), http.StatusRequestEntityTooLarge)
	case errors.Is(err, fs.ErrNotExist) && r.Method != http.MethodPut:
		http.Error(w, "there is no such file", http.StatusNotFound)
	default:
		log.Printf("%s %s: %v", r.Method, name, err)
		http.Error(w, "the request failed: the server's log says why", http.StatusInternalServerError)
	}
}
