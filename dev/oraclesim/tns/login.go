package tns

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
)

const banner = "Simulated Oracle Net server"

// negotiateProtocol tells the client the character sets and what the server can do.
func (c *conn) negotiateProtocol() {
	c.in.unread = nil // the client's versions and name

	compileTime := make([]byte, 38)
	compileTime[4] = 0x22  // the password exchange of 12c
	compileTime[7] = 6     // the level of the call protocol
	compileTime[27] = 1    // types are numbered in 2 bytes
	compileTime[37] = 0x20 // large chunks
	// The first 1 asks for time zones, and the 4 allows values of 32 KB.
	runTime := []byte{2, 1, 0, 0, 0, 0, 4}
	national := binary.BigEndian.AppendUint16(make([]byte, 9), charsetUTF16)

	c.out.raw(messageProtocol, 6, 0)
	c.out.raw([]byte(banner + "\x00")...)
	c.out.raw(binary.LittleEndian.AppendUint16(nil, c.options.CharsetID)...)
	c.out.raw(1, 0, 0) // flags, and no table of conversions
	c.out.raw(withLength(string(national))...)
	c.out.bytes(compileTime)
	c.out.bytes(runTime)
}

// negotiateTypes accepts the client's forms of all types, and gives UTC as the database's zone.
func (c *conn) negotiateTypes() {
	c.in.unread = nil // the client's table, which fits in one packet
	c.out.raw(messageDataTypes, 128, 0, 0, 0, 60, 60, 60, 128, 0, 0, 0)
	c.out.zeros(2)
}

func (c *conn) version() {
	c.in.flag()
	c.in.int()
	c.in.take(2)
	c.out.raw(messageReturn)
	c.out.counted([]byte(banner))
	c.out.ints(19 << 24)
	c.out.raw(messageStatus)
}

// The password exchange of 12c. Each side sends a random key, encrypted with a hash of the password.
// The client then sends the password, encrypted with a hash of both keys.
const (
	verifier12c    = 18453
	verifierRounds = 4096
	keyRounds      = 3
	keyBytes       = 32
)

type challenge struct {
	password             string
	passwordKey          []byte
	serverKey, comboSalt []byte
}

var roles = map[int]string{
	0x20: "SYSDBA", 0x40: "SYSOPER", 0x400000: "SYSASM", 0x1000000: "SYSBACKUP", 0x2000000: "SYSDG", 0x4000000: "SYSKM",
}

// readCredentials reads the arguments that both steps of a login have.
func (c *conn) readCredentials() (Login, map[string]string) {
	hasUser := c.in.flag()
	c.in.int()
	mode := c.in.int()
	c.in.flag()
	count := c.in.int()
	c.in.take(2)
	login := Login{Descriptor: c.descriptor}
	if hasUser {
		login.User = string(c.in.bytes())
	}
	for bit, role := range roles {
		if mode&bit != 0 {
			login.Role = role
		}
	}
	properties := map[string]string{}
	for i := 0; i < count && c.in.err == nil; i++ {
		key := string(c.in.counted())
		properties[key] = string(c.in.counted())
		c.in.int()
	}
	return login, properties
}

// passwordKey returns the hash of a password. It is slow by design, so it is kept, as Oracle keeps it in USER$.
func (s *Server) passwordKey(password string) ([]byte, error) {
	if known, ok := s.passwordKeys.Load(password); ok {
		return known.([]byte), nil
	}
	verifier, err := pbkdf2.Key(sha512.New, password, slices.Concat(s.salt, []byte("AUTH_PBKDF2_SPEEDY_KEY")),
		verifierRounds, sha512.Size)
	if err != nil {
		return nil, err
	}
	hash := sha512.Sum512(append(verifier, s.salt...))
	s.passwordKeys.Store(password, hash[:keyBytes])
	return hash[:keyBytes], nil
}

func (c *conn) sendChallenge() error {
	login, _ := c.readCredentials()
	if c.in.err != nil {
		return c.in.err
	}
	password := c.handler.Password(login.User)
	passwordKey, err := c.passwordKey(password)
	if err != nil {
		return err
	}
	c.challenge = &challenge{password: password, passwordKey: passwordKey, serverKey: random(keyBytes),
		comboSalt: random(16)}
	sealedKey := applyCBC(cipher.NewCBCEncrypter, c.challenge.passwordKey, c.challenge.serverKey)

	c.out.raw(messageReturn)
	c.out.ints(5)
	c.out.property("AUTH_SESSKEY", fmt.Sprintf("%X", sealedKey), 0)
	c.out.property("AUTH_VFR_DATA", fmt.Sprintf("%X", c.salt), verifier12c)
	c.out.property("AUTH_PBKDF2_CSK_SALT", fmt.Sprintf("%X", c.challenge.comboSalt), 0)
	c.out.property("AUTH_PBKDF2_VGEN_COUNT", strconv.Itoa(verifierRounds), 0)
	c.out.property("AUTH_PBKDF2_SDER_COUNT", strconv.Itoa(keyRounds), 0)
	c.summary(0, nil)
	return nil
}

func (c *conn) login() error {
	login, properties := c.readCredentials()
	if c.in.err != nil {
		return c.in.err
	}
	login.Verified = c.challenge.isMet(properties["AUTH_SESSKEY"], properties["AUTH_PASSWORD"])
	session, err := c.handler.Login(login)
	if err != nil {
		return err
	}
	c.session = session

	c.out.raw(messageReturn)
	c.out.ints(2)
	c.out.property("AUTH_SESSION_ID", "1", 0)
	c.out.property("AUTH_SERIAL_NUM", "1", 0)

	// The session's language, without which the client would query its settings.
	const noticeOfSettings, language = 5, 16
	c.out.raw(messageNotice, noticeOfSettings, 0, 0)
	c.out.ints(1, 0)
	c.out.property("", "AMERICAN", language)
	c.out.ints(0)
	c.summary(0, nil)
	return nil
}

// isMet reports whether the client's answer, in hexadecimal, holds the password.
func (ch *challenge) isMet(sealedKey, sealedPassword string) bool {
	clientKey := unseal(ch.passwordKey, sealedKey)
	comboKey, err := pbkdf2.Key(sha512.New, fmt.Sprintf("%X%X", clientKey, ch.serverKey), ch.comboSalt, keyRounds,
		keyBytes)
	if err != nil {
		return false
	}
	// A random block comes before the password, and PKCS #5 padding after it.
	padding := aes.BlockSize - len(ch.password)%aes.BlockSize
	want := append([]byte(ch.password), bytes.Repeat([]byte{byte(padding)}, padding)...)
	got := unseal(comboKey, sealedPassword)
	return len(got) > aes.BlockSize && bytes.Equal(got[aes.BlockSize:], want)
}

// unseal decrypts hexadecimal text. It returns nil unless that is whole blocks.
func unseal(key []byte, text string) []byte {
	sealed, err := hex.DecodeString(text)
	if err != nil || len(sealed)%aes.BlockSize != 0 {
		return nil
	}
	return applyCBC(cipher.NewCBCDecrypter, key, sealed)
}

func applyCBC(mode func(cipher.Block, []byte) cipher.BlockMode, key, data []byte) []byte {
	block, _ := aes.NewCipher(key) // every key has keyBytes
	result := make([]byte, len(data))
	mode(block, make([]byte, aes.BlockSize)).CryptBlocks(result, data)
	return result
}

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // never fails
	return b
}
