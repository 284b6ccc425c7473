package bootstrap

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"strings"
)

var errNotMultipart = errors.New("User data was not in the MIME multipart format.")

type part struct {
	mediaType, body string
}

func readParts(userData string) ([]part, error) {
	message, err := mail.ReadMessage(strings.NewReader(userData))
	if err != nil {
		return nil, errNotMultipart
	}
	mediaType, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil || !strings.HasPrefix(mediaType, "multipart/") {
		return nil, errNotMultipart
	}
	var parts []part
	reader := multipart.NewReader(message.Body, parameters["boundary"])
	for {
		next, err := reader.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF means that the closing boundary is missing.
			return parts, nil
		}
		if err != nil {
			return nil, fmt.Errorf("reading MIME user data: %w", err)
		}
		var content io.Reader = next
		if strings.EqualFold(next.Header.Get("Content-Transfer-Encoding"), "base64") {
			content = base64.NewDecoder(base64.StdEncoding, next)
		}
		body, err := io.ReadAll(content)
		if err != nil {
			return nil, fmt.Errorf("reading MIME user data: %w", err)
		}
		mediaType, _, _ := strings.Cut(next.Header.Get("Content-Type"), ";")
		parts = append(parts, part{mediaType: strings.TrimSpace(mediaType), body: string(body)})
	}
}

// partsOrWhole treats user data that is not multipart as one part of the given type.
func partsOrWhole(userData, mediaType string) ([]part, error) {
	parts, err := readParts(userData)
	if errors.Is(err, errNotMultipart) {
		return []part{{mediaType: mediaType, body: userData}}, nil
	}
	return parts, err
}

// ownParts reads a launch template's user data, which EKS can merge only if it is multipart.
func ownParts(own string) ([]part, error) {
	if own == "" {
		return nil, nil
	}
	return readParts(own)
}

func writeParts(parts []part) (string, error) {
	var text strings.Builder
	writer := multipart.NewWriter(&text)
	fmt.Fprintf(&text, "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%q\n\n", writer.Boundary())
	for _, part := range parts {
		body, err := writer.CreatePart(textproto.MIMEHeader{"Content-Type": {part.mediaType}})
		if err != nil {
			return "", err
		}
		if _, err := io.WriteString(body, part.body); err != nil {
			return "", err
		}
	}
	err := writer.Close()
	return text.String(), err
}
