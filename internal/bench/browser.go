package bench

import (
	"context"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"strings"
)

const plainForm = "application/x-www-form-urlencoded"

// signIn uses a one-time link, as a browser would. The client that it returns follows no redirect.
func signIn(ctx context.Context, server *Server, person string) (*http.Client, error) {
	link, err := output(server.command(ctx, "link", "--tenant", tenant, "--person", person, "--data", server.data, "--public-url", "http://"+server.Addr))
	if err != nil {
		return nil, err
	}
	address, form, _ := strings.Cut(link, "?")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", plainForm)
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSeeOther {
		return nil, errors.New("sign in: " + response.Status)
	}
	return browser, nil
}
