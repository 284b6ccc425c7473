// Package restjson is the server's side of AWS's restJson1 protocol, for the SDK's own input and output types.
// Using those types keeps every field's name and shape true to the service's model.
package restjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Error is a modelled error reply.
type Error struct {
	Status        int
	Code, Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Decode fills the struct that input points to from the body, the query, and path wildcards named as its fields.
func Decode(r *http.Request, input any) error {
	body := json.NewDecoder(r.Body)
	body.DisallowUnknownFields()
	if err := body.Decode(input); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	query := r.URL.Query()
	for field, value := range reflect.ValueOf(input).Elem().Fields() {
		texts := query[wireName(field.Name)]
		if label := r.PathValue(field.Name); label != "" {
			texts = []string{label}
		}
		for _, text := range texts {
			if err := set(value, text); err != nil {
				return fmt.Errorf("%s: %w", wireName(field.Name), err)
			}
		}
	}
	return nil
}

func set(value reflect.Value, text string) error {
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		return set(value.Elem(), text)
	case reflect.Slice:
		value.Set(reflect.Append(value, reflect.Zero(value.Type().Elem())))
		return set(value.Index(value.Len()-1), text)
	case reflect.String:
		value.SetString(text)
		return nil
	case reflect.Bool:
		parsed, err := strconv.ParseBool(text)
		value.SetBool(parsed)
		return err
	case reflect.Int32:
		parsed, err := strconv.ParseInt(text, 10, 32)
		value.SetInt(parsed)
		return err
	default:
		return errors.New("belongs in the body")
	}
}

// Document copies an output struct into the plain values that Write sends.
func Document(output any) any {
	return document(reflect.ValueOf(output))
}

func document(value reflect.Value) any {
	switch value.Kind() {
	case reflect.Pointer:
		return document(value.Elem())
	case reflect.Slice:
		items := make([]any, value.Len())
		for i := range items {
			items[i] = document(value.Index(i))
		}
		return items
	case reflect.Map:
		members := map[string]any{}
		for key, member := range value.Seq2() {
			members[key.String()] = document(member)
		}
		return members
	case reflect.Struct:
		if moment, ok := value.Interface().(time.Time); ok {
			return float64(moment.UnixMilli()) / 1000
		}
		members := map[string]any{}
		for field, member := range value.Fields() {
			// A plain bool is always sent. Any other zero value is an absent member.
			if field.IsExported() && (!member.IsZero() || member.Kind() == reflect.Bool) {
				members[wireName(field.Name)] = document(member)
			}
		}
		return members
	default:
		return value.Interface()
	}
}

func wireName(field string) string {
	return strings.ToLower(field[:1]) + field[1:]
}

// Write sends a document, or else the error. An error that is not modelled becomes a ServerException.
func Write(w http.ResponseWriter, document any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		modelled, ok := errors.AsType[*Error](err)
		if !ok {
			modelled = &Error{Status: http.StatusInternalServerError, Code: "ServerException", Message: err.Error()}
		}
		w.Header().Set("X-Amzn-Errortype", modelled.Code)
		w.WriteHeader(modelled.Status)
		document = map[string]string{"message": modelled.Message}
	}
	_ = json.NewEncoder(w).Encode(document)
}
