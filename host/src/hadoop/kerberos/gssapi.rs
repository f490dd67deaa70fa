//! The few calls of MIT's GSSAPI that we need. It is loaded at run time, so neither a build nor a
//! cluster without Kerberos needs it.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use libloading::Library;

use crate::problem::problem;

type Handle = *mut c_void;

#[repr(C)]
struct Buffer(usize, *const u8);

#[repr(C)]
struct Oid(u32, *const u8);

#[repr(C)]
struct Store(u32, *const [*const c_char; 2]);

/// 1.2.840.113554.1.2.2 is Kerberos, and with the last byte its kind of name.
const PRINCIPAL_NAME: [u8; 10] = [0x2a, 0x86, 0x48, 0x86, 0xf7, 0x12, 1, 2, 2, 1];
const INITIATE: c_int = 1;
const CONTINUE_NEEDED: u32 = 1;
const EXPIRED: u32 = 11 << 16;
/// The minor status `KRB5_KDC_UNREACH`.
const KDC_UNREACHABLE: u32 = (-1_765_328_228_i32).cast_unsigned();
/// Mutual authentication, and messages that are in order, signed and may be sealed.
const FLAGS: u32 = 2 | 4 | 8 | 16 | 32;

// SAFETY: loading this library runs no code but its own set-up.
static LIBRARY: LazyLock<Option<Library>> =
    LazyLock::new(|| unsafe { Library::new("libgssapi_krb5.so.2") }.ok());

/// Calls a function whose parameters, after its minor status, have these types. Returns the major
/// status, or the library's message.
macro_rules! gss {
    ($name:ident($($value:expr => $kind:ty),*)) => {
        function::<unsafe extern "C" fn(*mut u32, $($kind),*) -> u32>(stringify!($name)).and_then(|call| {
            let mut minor = 0;
            // SAFETY: the types are those of RFC 2744, and each pointer is null, a live handle, or
            // borrowed for the call.
            let major = unsafe { call(&mut minor, $($value),*) };
            if major >> 16 == 0 { Ok(major) } else { Err(failure(major, minor)) }
        })
    };
}

fn function<T: Copy>(name: &str) -> Result<T> {
    let missing = || problem("Kerberos is not installed", "install libgssapi-krb5-2 or krb5-libs");
    // SAFETY: `T` is the function's type, and the library is never unloaded.
    Ok(*unsafe { LIBRARY.as_ref().ok_or_else(missing)?.get::<T>(name) }?)
}

fn failure(major: u32, minor: u32) -> anyhow::Error {
    // The minor status says more, but an expiry has none.
    let (status, kind) = if minor == 0 || major == EXPIRED { (major, 1) } else { (minor, 2) };
    let (mut text, mut more) = (Buffer::EMPTY, 0);
    type Display =
        unsafe extern "C" fn(&mut u32, u32, c_int, *const Oid, &mut u32, &mut Buffer) -> u32;
    if let Ok(display) = function::<Display>("gss_display_status") {
        // SAFETY: as in `gss!`.
        unsafe { display(&mut 0, status, kind, null(), &mut more, &mut text) };
    }
    let message = format!("Kerberos says: {}", String::from_utf8_lossy(&text.take()));
    // Callers retry I/O errors.
    if minor == KDC_UNREACHABLE { std::io::Error::other(message).into() } else { anyhow!(message) }
}

impl Buffer {
    const EMPTY: Self = Self(0, null());

    fn of(bytes: &[u8]) -> Self {
        Self(bytes.len(), bytes.as_ptr())
    }

    /// Copies and frees what the library allocated.
    fn take(mut self) -> Vec<u8> {
        if self.1.is_null() {
            return Vec::new();
        }
        // SAFETY: the library has set the pointer and its length.
        let bytes = unsafe { std::slice::from_raw_parts(self.1, self.0) }.to_vec();
        let _ = gss!(gss_release_buffer(&mut self => &mut Buffer));
        bytes
    }
}

struct Name(Handle);

impl Name {
    fn of(principal: &str) -> Result<Self> {
        let (mut name, kind) = (Self(null_mut()), Oid(10, PRINCIPAL_NAME.as_ptr()));
        let text = Buffer::of(principal.as_bytes());
        gss!(gss_import_name(&text => &Buffer, &kind => &Oid, &mut name.0 => &mut Handle))?;
        Ok(name)
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        let _ = gss!(gss_release_name(&mut self.0 => &mut Handle));
    }
}

pub struct Credential(Handle);

impl Credential {
    /// `store` may name a `ccache` and a `client_keytab`, from which the library fills it as needed.
    pub fn acquire(principal: Option<&str>, store: &[(&str, &str)]) -> Result<Self> {
        let name = principal.map(Name::of).transpose()?;
        let texts =
            store.iter().map(|&(key, value)| Ok([CString::new(key)?, CString::new(value)?]));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let pairs: Vec<_> =
            texts.iter().map(|[key, value]| [key.as_ptr(), value.as_ptr()]).collect();
        let (store, mut found) = (Store(pairs.len() as u32, pairs.as_ptr()), Self(null_mut()));
        let kerberos = Oid(9, PRINCIPAL_NAME.as_ptr());
        #[repr(C)]
        struct Mechanisms<'a>(usize, &'a Oid);
        gss!(gss_acquire_cred_from(
            name.as_ref().map_or(null_mut(), |name| name.0) => Handle,
            u32::MAX => u32,
            &Mechanisms(1, &kerberos) => &Mechanisms,
            INITIATE => c_int,
            (!pairs.is_empty()).then_some(&store) => Option<&Store>,
            &mut found.0 => &mut Handle,
            null_mut() => Handle,
            null_mut() => Handle
        ))?;
        Ok(found)
    }

    /// The principal, and how long its ticket lasts.
    pub fn inquire(&self) -> Result<(String, Duration)> {
        let (mut name, mut seconds, mut text) = (Name(null_mut()), 0, Buffer::EMPTY);
        gss!(gss_inquire_cred(
            self.0 => Handle,
            &mut name.0 => &mut Handle,
            &mut seconds => &mut u32,
            null_mut() => Handle,
            null_mut() => Handle
        ))?;
        gss!(gss_display_name(name.0 => Handle, &mut text => &mut Buffer, null_mut() => Handle))?;
        Ok((String::from_utf8(text.take())?, Duration::from_secs(seconds.into())))
    }
}

impl Drop for Credential {
    fn drop(&mut self) {
        let _ = gss!(gss_release_cred(&mut self.0 => &mut Handle));
    }
}

/// One connection's keys.
pub struct Context {
    handle: Handle,
    credential: Credential,
    server: Name,
}

// SAFETY: the library lets any thread use a handle, and `&mut` keeps that to one at a time.
unsafe impl Send for Context {}

impl Context {
    pub fn new(credential: Credential, server: &str) -> Result<Self> {
        Ok(Self { handle: null_mut(), credential, server: Name::of(server)? })
    }

    /// The answer to the server's token, and whether both sides have now proven themselves.
    pub fn step(&mut self, token: &[u8]) -> Result<(Vec<u8>, bool)> {
        let mut answer = Buffer::EMPTY;
        let status = gss!(gss_init_sec_context(
            self.credential.0 => Handle,
            &mut self.handle => &mut Handle,
            self.server.0 => Handle,
            &Oid(9, PRINCIPAL_NAME.as_ptr()) => &Oid,
            FLAGS => u32,
            0 => u32,
            null_mut() => Handle,
            &Buffer::of(token) => &Buffer,
            null_mut() => Handle,
            &mut answer => &mut Buffer,
            null_mut() => Handle,
            null_mut() => Handle
        ))?;
        Ok((answer.take(), status & CONTINUE_NEEDED == 0))
    }

    pub fn wrap(&mut self, message: &[u8], seals: bool) -> Result<Vec<u8>> {
        let mut wrapped = Buffer::EMPTY;
        gss!(gss_wrap(
            self.handle => Handle,
            seals.into() => c_int,
            0 => u32,
            &Buffer::of(message) => &Buffer,
            null_mut() => Handle,
            &mut wrapped => &mut Buffer
        ))?;
        Ok(wrapped.take())
    }

    pub fn unwrap(&mut self, wrapped: &[u8], must_be_sealed: bool) -> Result<Vec<u8>> {
        let (mut message, mut was_sealed) = (Buffer::EMPTY, 0);
        let status = gss!(gss_unwrap(
            self.handle => Handle,
            &Buffer::of(wrapped) => &Buffer,
            &mut message => &mut Buffer,
            &mut was_sealed => &mut c_int,
            null_mut() => Handle
        ))?;
        let message = message.take();
        ensure!(status == 0, "a message was repeated or left out");
        ensure!(was_sealed != 0 || !must_be_sealed, "a message was not encrypted");
        Ok(message)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _ = gss!(gss_delete_sec_context(&mut self.handle => &mut Handle, null_mut() => Handle));
    }
}
