// Package agreement holds only tests. They put the same changes through every
// driver, and show that all of them reach the verdict of package decide. They
// lie here because attribution can be imported only from within the server.
package agreement
