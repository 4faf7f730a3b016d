#pragma once

#include <openssl/ssl.h>
#include <openssl/x509.h>

#include <memory>

namespace kubefront::tls {

template <auto Free>
struct Deleter {
  template <class T>
  void operator()(T* handle) const {
    Free(handle);
  }
};

template <class T, auto Free>
using Handle = std::unique_ptr<T, Deleter<Free>>;

using BioPtr = Handle<BIO, BIO_free_all>;
using CertificatePtr = Handle<X509, X509_free>;
using KeyPtr = Handle<EVP_PKEY, EVP_PKEY_free>;
using RequestPtr = Handle<X509_REQ, X509_REQ_free>;
using SslContextPtr = Handle<SSL_CTX, SSL_CTX_free>;
using SslPtr = Handle<SSL, SSL_free>;
using StorePtr = Handle<X509_STORE, X509_STORE_free>;

}  // namespace kubefront::tls
